CREATE TABLE "reprise"."_pending" (
	"namespace" text collate "C" NOT NULL,
	"path" text collate "C" NOT NULL,
	"invalidation" text collate "C" NOT NULL,
	"xid" "xid8" NOT NULL,
	"leads" boolean NOT NULL,
	"source" text NOT NULL,
	"act" text collate "C",
	"at" timestamp with time zone NOT NULL,
	"position" integer,
	CONSTRAINT "_pending_pkey" PRIMARY KEY("namespace","path","invalidation")
);
--> statement-breakpoint
CREATE TABLE "reprise"."_ticks" (
	"seq" bigint NOT NULL,
	"xid" "xid8" NOT NULL,
	"since" "xid8" NOT NULL,
	"holes" "xid8"[] NOT NULL,
	CONSTRAINT "_ticks_pkey" PRIMARY KEY("seq","xid")
);
--> statement-breakpoint
CREATE TABLE "reprise"."_watches" (
	"table_schema" text collate "C" NOT NULL,
	"table_name" text collate "C" NOT NULL,
	"trigger_name" text collate "C" NOT NULL,
	"template" text NOT NULL,
	"namespace" text collate "C" NOT NULL,
	"namespace_column" text NOT NULL,
	"spaces" text[] NOT NULL,
	"tags" text[] NOT NULL,
	"digest" numeric,
	"is_broken" boolean DEFAULT false NOT NULL,
	CONSTRAINT "_watches_pkey" PRIMARY KEY("table_schema","table_name","trigger_name")
);
--> statement-breakpoint
CREATE TABLE "reprise"."_mismatches" (
	"id" text collate "C" PRIMARY KEY NOT NULL,
	"namespace" text collate "C" NOT NULL,
	"tool" text NOT NULL,
	"args" text NOT NULL,
	"task_key" text,
	"reads" text[] NOT NULL,
	"differences" text NOT NULL,
	"found_by" text NOT NULL,
	"read_at" timestamp with time zone NOT NULL,
	"found_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "reprise"."_plans" (
	"namespace" text collate "C" NOT NULL,
	"job" text collate "C" NOT NULL,
	"revision" text collate "C" NOT NULL,
	"plan" text NOT NULL,
	"lines" jsonb NOT NULL,
	"updated_at" timestamp with time zone NOT NULL,
	CONSTRAINT "_plans_pkey" PRIMARY KEY("namespace","job")
);
--> statement-breakpoint
CREATE TABLE "reprise"."_run_steps" (
	"run" text collate "C" NOT NULL,
	"position" integer NOT NULL,
	"namespace" text collate "C" NOT NULL,
	"task_key" text NOT NULL,
	"parent" integer,
	"tool" text NOT NULL,
	"kind" text NOT NULL,
	"args" text NOT NULL,
	"result" text,
	"status" text NOT NULL,
	"error" text,
	"source" text NOT NULL,
	"duration_ms" double precision NOT NULL,
	"started_at" timestamp with time zone NOT NULL,
	CONSTRAINT "_run_steps_pkey" PRIMARY KEY("run","position")
);
--> statement-breakpoint
DROP INDEX "reprise"."_invalidations_open";--> statement-breakpoint
DROP INDEX "reprise"."_marks_probe";--> statement-breakpoint
ALTER TABLE "reprise"."_entries" ALTER COLUMN "meta" SET NOT NULL;--> statement-breakpoint
ALTER TABLE "reprise"."_entries" ALTER COLUMN "value" SET NOT NULL;--> statement-breakpoint
ALTER TABLE "reprise"."_marks" ADD CONSTRAINT "_marks_pkey" PRIMARY KEY("namespace","tag","seq","invalidation");--> statement-breakpoint
ALTER TABLE "reprise"."_invalidations" ADD COLUMN "outside" boolean DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE "reprise"."_leases" ADD COLUMN "namespace" text collate "C";--> statement-breakpoint
ALTER TABLE "reprise"."_leases" ADD COLUMN "task_key" text;--> statement-breakpoint
ALTER TABLE "reprise"."_leases" ADD COLUMN "key_parts" text;--> statement-breakpoint
ALTER TABLE "reprise"."_leases" ADD COLUMN "started_at" timestamp with time zone;--> statement-breakpoint
ALTER TABLE "reprise"."_marks" ADD COLUMN "source" text DEFAULT 'a write' NOT NULL;--> statement-breakpoint
ALTER TABLE "reprise"."_marks" ADD COLUMN "space" text;--> statement-breakpoint
ALTER TABLE "reprise"."_marks" ADD COLUMN "at" timestamp with time zone DEFAULT now() NOT NULL;--> statement-breakpoint
ALTER TABLE "reprise"."_receipts" ADD COLUMN "tries" integer DEFAULT 1 NOT NULL;--> statement-breakpoint
ALTER TABLE "reprise"."_receipts" ADD COLUMN "resolved_at" timestamp with time zone;--> statement-breakpoint
ALTER TABLE "reprise"."_receipts" ADD COLUMN "was_resolved" boolean DEFAULT false NOT NULL;--> statement-breakpoint
ALTER TABLE "reprise"."_receipts" ADD COLUMN "error" text;--> statement-breakpoint
ALTER TABLE "reprise"."_receipts" ADD COLUMN "business_key" text;--> statement-breakpoint
ALTER TABLE "reprise"."_receipts" ADD COLUMN "spend" text;--> statement-breakpoint
ALTER TABLE "reprise"."_receipts" ADD COLUMN "is_keyed" boolean;--> statement-breakpoint
ALTER TABLE "reprise"."_runs" ADD COLUMN "key_parts" text;--> statement-breakpoint
ALTER TABLE "reprise"."_runs" ADD COLUMN "error" text;--> statement-breakpoint
ALTER TABLE "reprise"."_runs" ADD COLUMN "failed_step" text;--> statement-breakpoint
ALTER TABLE "reprise"."_runs" ADD COLUMN "failed_position" integer;--> statement-breakpoint
ALTER TABLE "reprise"."_trajectories" ADD COLUMN "key_parts" text;--> statement-breakpoint
ALTER TABLE "reprise"."_tool_counts" ADD COLUMN "plans" jsonb;--> statement-breakpoint
ALTER TABLE "reprise"."_tool_counts" ADD COLUMN "checked" bigint;--> statement-breakpoint
ALTER TABLE "reprise"."_tool_counts" ADD COLUMN "wrong" bigint;--> statement-breakpoint
CREATE INDEX "_pending_xid" ON "reprise"."_pending" USING btree ("leads","xid");--> statement-breakpoint
CREATE INDEX "_mismatches_age" ON "reprise"."_mismatches" USING btree ("found_at");--> statement-breakpoint
CREATE INDEX "_plans_age" ON "reprise"."_plans" USING btree ("updated_at");--> statement-breakpoint
CREATE INDEX "_run_steps_age" ON "reprise"."_run_steps" USING btree ("started_at");--> statement-breakpoint
CREATE INDEX "_invalidations_outside" ON "reprise"."_invalidations" USING btree ("source","at") WHERE outside;--> statement-breakpoint
CREATE INDEX "_runs_failed" ON "reprise"."_runs" USING btree ("id") WHERE outcome = 'failed';--> statement-breakpoint
ALTER TABLE "reprise"."_entries" ADD COLUMN "mark_keys" text[];--> statement-breakpoint
ALTER TABLE "reprise"."_trajectories" ADD COLUMN "mark_keys" text[];--> statement-breakpoint
CREATE INDEX "_marks_key" ON "reprise"."_marks" USING btree ((namespace || tag),"seq");