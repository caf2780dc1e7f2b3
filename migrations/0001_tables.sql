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
ALTER TABLE "reprise"."_leases" ADD COLUMN "namespace" text collate "C";--> statement-breakpoint
ALTER TABLE "reprise"."_leases" ADD COLUMN "task_key" text;--> statement-breakpoint
ALTER TABLE "reprise"."_leases" ADD COLUMN "key_parts" text;--> statement-breakpoint
ALTER TABLE "reprise"."_leases" ADD COLUMN "started_at" timestamp with time zone;--> statement-breakpoint
ALTER TABLE "reprise"."_receipts" ADD COLUMN "tries" integer DEFAULT 1 NOT NULL;--> statement-breakpoint
ALTER TABLE "reprise"."_receipts" ADD COLUMN "resolved_at" timestamp with time zone;--> statement-breakpoint
ALTER TABLE "reprise"."_receipts" ADD COLUMN "error" text;--> statement-breakpoint
ALTER TABLE "reprise"."_receipts" ADD COLUMN "business_key" text;--> statement-breakpoint
ALTER TABLE "reprise"."_receipts" ADD COLUMN "spend" text;--> statement-breakpoint
ALTER TABLE "reprise"."_runs" ADD COLUMN "key_parts" text;--> statement-breakpoint
ALTER TABLE "reprise"."_runs" ADD COLUMN "error" text;--> statement-breakpoint
ALTER TABLE "reprise"."_runs" ADD COLUMN "failed_step" text;--> statement-breakpoint
ALTER TABLE "reprise"."_runs" ADD COLUMN "failed_position" integer;--> statement-breakpoint
ALTER TABLE "reprise"."_trajectories" ADD COLUMN "key_parts" text;--> statement-breakpoint
CREATE INDEX "_plans_age" ON "reprise"."_plans" USING btree ("updated_at");--> statement-breakpoint
CREATE INDEX "_run_steps_age" ON "reprise"."_run_steps" USING btree ("started_at");--> statement-breakpoint
CREATE INDEX "_runs_failed" ON "reprise"."_runs" USING btree ("id") WHERE outcome = 'failed';