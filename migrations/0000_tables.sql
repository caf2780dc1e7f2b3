CREATE SCHEMA "reprise";
--> statement-breakpoint
CREATE SEQUENCE "reprise"."_recording_ids" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1;--> statement-breakpoint
CREATE TABLE "reprise"."_entries" (
	"key" text collate "C" PRIMARY KEY NOT NULL,
	"namespace" text collate "C" NOT NULL,
	"stamp" bigint,
	"read_at" timestamp with time zone NOT NULL,
	"drop_at" timestamp with time zone NOT NULL,
	"meta" text,
	"value" text,
	"probes" text
);
--> statement-breakpoint
CREATE TABLE "reprise"."_invalidations" (
	"id" text collate "C" PRIMARY KEY NOT NULL,
	"namespace" text collate "C" NOT NULL,
	"spaces" text[] NOT NULL,
	"source" text NOT NULL,
	"open" boolean NOT NULL,
	"at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "reprise"."_leases" (
	"key" text collate "C" PRIMARY KEY NOT NULL,
	"holder" text collate "C" NOT NULL,
	"until" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "reprise"."_marks" (
	"namespace" text collate "C" NOT NULL,
	"tag" text collate "C" NOT NULL,
	"seq" bigint NOT NULL,
	"invalidation" text collate "C" NOT NULL,
	"act" text collate "C"
);
--> statement-breakpoint
CREATE TABLE "reprise"."_publications" (
	"xid" "xid8" DEFAULT pg_current_xact_id() NOT NULL,
	"at" timestamp with time zone DEFAULT now() NOT NULL,
	"prints" text NOT NULL
);
--> statement-breakpoint
CREATE TABLE "reprise"."_receipts" (
	"id" text collate "C" PRIMARY KEY NOT NULL,
	"namespace" text collate "C" NOT NULL,
	"tool" text NOT NULL,
	"once" text NOT NULL,
	"call" text collate "C" NOT NULL,
	"args" text NOT NULL,
	"spaces" text[] NOT NULL,
	"task" text collate "C",
	"task_key" text,
	"tasks" text[] DEFAULT '{}' NOT NULL,
	"was_in_doubt" boolean DEFAULT false NOT NULL,
	"act" text collate "C" NOT NULL,
	"state" text NOT NULL,
	"holder" text collate "C" NOT NULL,
	"value" text,
	"shown" text,
	"claimed_at" timestamp with time zone NOT NULL,
	"settled_at" timestamp with time zone,
	"expires_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "reprise"."_resumes" (
	"task" text collate "C" NOT NULL,
	"slot" text collate "C" NOT NULL,
	"meta" text NOT NULL,
	"args" text NOT NULL,
	"value" text NOT NULL,
	"saved_at" timestamp with time zone NOT NULL,
	CONSTRAINT "_resumes_pkey" PRIMARY KEY("task","slot")
);
--> statement-breakpoint
CREATE TABLE "reprise"."_runs" (
	"id" text collate "C" NOT NULL,
	"task" text collate "C" NOT NULL,
	"namespace" text collate "C" NOT NULL,
	"task_key" text NOT NULL,
	"outcome" text NOT NULL,
	"live_steps" integer NOT NULL,
	"replayed_steps" integer NOT NULL,
	"why" text,
	"duration_ms" double precision NOT NULL,
	"saved_ms" double precision NOT NULL,
	"started_at" timestamp with time zone NOT NULL,
	CONSTRAINT "_runs_pkey" PRIMARY KEY("started_at","id")
);
--> statement-breakpoint
CREATE TABLE "reprise"."_steps" (
	"recording" bigint NOT NULL,
	"position" integer NOT NULL,
	"meta" text NOT NULL,
	"args" text NOT NULL,
	"value" text NOT NULL,
	"shown" text,
	"tool" text NOT NULL,
	"kind" text NOT NULL,
	"duration_ms" double precision NOT NULL,
	"probes" text,
	"entry" text collate "C",
	"namespace" text collate "C",
	"stamp" bigint,
	"read_at" timestamp with time zone,
	"drop_at" timestamp with time zone,
	CONSTRAINT "_steps_pkey" PRIMARY KEY("recording","position")
);
--> statement-breakpoint
CREATE TABLE "reprise"."_trajectories" (
	"task" text collate "C" PRIMARY KEY NOT NULL,
	"namespace" text collate "C" NOT NULL,
	"task_key" text NOT NULL,
	"recording" bigint NOT NULL,
	"previous" bigint,
	"run" text collate "C" NOT NULL,
	"version" text NOT NULL,
	"step_count" integer NOT NULL,
	"replayable" boolean NOT NULL,
	"probes" text,
	"stamp" bigint,
	"acts" text,
	"duration_ms" double precision NOT NULL,
	"hits" bigint DEFAULT 0 NOT NULL,
	"recorded_at" timestamp with time zone NOT NULL,
	"valid_until" timestamp with time zone NOT NULL,
	"expires_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "reprise"."_mcp_counts" (
	"namespace" text collate "C" NOT NULL,
	"run" text collate "C" NOT NULL,
	"name" text collate "C" NOT NULL,
	"tool" text collate "C" NOT NULL,
	"calls" bigint NOT NULL,
	"hits" bigint NOT NULL,
	"differed" bigint NOT NULL,
	"saved_ms" double precision NOT NULL,
	"at" timestamp with time zone NOT NULL,
	CONSTRAINT "_mcp_counts_pkey" PRIMARY KEY("namespace","run","name","tool")
);
--> statement-breakpoint
CREATE TABLE "reprise"."_tool_lists" (
	"namespace" text collate "C" NOT NULL,
	"server" text collate "C" NOT NULL,
	"name" text NOT NULL,
	"listing" text,
	"tool_count" integer NOT NULL,
	"hinted" boolean NOT NULL,
	"listed_at" timestamp with time zone NOT NULL,
	"changed_at" timestamp with time zone,
	"expires_at" timestamp with time zone NOT NULL,
	CONSTRAINT "_tool_lists_pkey" PRIMARY KEY("namespace","server")
);
--> statement-breakpoint
CREATE TABLE "reprise"."_count_writers" (
	"id" text collate "C" PRIMARY KEY NOT NULL,
	"batch" bigint NOT NULL,
	"updated_at" timestamp with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "reprise"."_tool_counts" (
	"grain" text NOT NULL,
	"namespace" text collate "C" NOT NULL,
	"at" timestamp with time zone NOT NULL,
	"tool" text collate "C" NOT NULL,
	"kind" text NOT NULL,
	"hits" bigint NOT NULL,
	"misses" bigint NOT NULL,
	"uncached" bigint NOT NULL,
	"failures" bigint NOT NULL,
	"hit_ms" double precision NOT NULL,
	"miss_ms" double precision NOT NULL,
	"saved_ms" double precision NOT NULL,
	"saved_cost" double precision NOT NULL,
	"result_tokens" double precision NOT NULL,
	"saved_input_tokens" double precision NOT NULL,
	"saved_output_tokens" double precision NOT NULL,
	"hit_times" jsonb NOT NULL,
	"miss_times" jsonb NOT NULL,
	"extra_times" jsonb NOT NULL,
	"updated_at" timestamp with time zone NOT NULL,
	CONSTRAINT "_tool_counts_pkey" PRIMARY KEY("grain","namespace","at","tool")
);
--> statement-breakpoint
CREATE TABLE "reprise"."_slots" (
	"namespace" text collate "C" NOT NULL,
	"schedule" text collate "C" NOT NULL,
	"scheduled_at" timestamp with time zone NOT NULL,
	"local_date" text NOT NULL,
	"cron" text NOT NULL,
	"timezone" text NOT NULL,
	"state" text NOT NULL,
	"planned" boolean NOT NULL,
	"backfill" boolean DEFAULT false NOT NULL,
	"attempts" integer DEFAULT 0 NOT NULL,
	"holder" text collate "C",
	"worker" text,
	"error" text,
	"free_at" timestamp with time zone NOT NULL,
	"started_at" timestamp with time zone,
	"finished_at" timestamp with time zone,
	CONSTRAINT "_slots_pkey" PRIMARY KEY("namespace","schedule","scheduled_at")
);
--> statement-breakpoint
CREATE TABLE "reprise"."_upkeep" (
	"one" boolean PRIMARY KEY DEFAULT true NOT NULL,
	"retention_ms" double precision,
	"swept_at" timestamp with time zone,
	"compacted_seq" bigint DEFAULT 0 NOT NULL,
	"compacted_id" text collate "C" DEFAULT '' NOT NULL
);
--> statement-breakpoint
CREATE INDEX "_entries_drop" ON "reprise"."_entries" USING btree ("drop_at");--> statement-breakpoint
CREATE INDEX "_invalidations_open" ON "reprise"."_invalidations" USING btree ("id") WHERE open;--> statement-breakpoint
CREATE INDEX "_invalidations_at" ON "reprise"."_invalidations" USING btree ("at");--> statement-breakpoint
CREATE INDEX "_marks_probe" ON "reprise"."_marks" USING btree ("namespace","tag","seq");--> statement-breakpoint
CREATE INDEX "_marks_clock" ON "reprise"."_marks" USING btree ("seq","invalidation");--> statement-breakpoint
CREATE INDEX "_publications_xid" ON "reprise"."_publications" USING btree ("xid");--> statement-breakpoint
CREATE INDEX "_receipts_task" ON "reprise"."_receipts" USING btree ("task") WHERE task is not null;--> statement-breakpoint
CREATE INDEX "_receipts_expiry" ON "reprise"."_receipts" USING btree ("expires_at");--> statement-breakpoint
CREATE INDEX "_runs_task" ON "reprise"."_runs" USING btree ("task","started_at");--> statement-breakpoint
CREATE INDEX "_steps_entry" ON "reprise"."_steps" USING btree ("entry","read_at") WHERE read_at is not null;--> statement-breakpoint
CREATE INDEX "_trajectories_expiry" ON "reprise"."_trajectories" USING btree ("expires_at");--> statement-breakpoint
CREATE INDEX "_trajectories_recent" ON "reprise"."_trajectories" USING btree ("namespace","recorded_at");--> statement-breakpoint
CREATE INDEX "_mcp_counts_at" ON "reprise"."_mcp_counts" USING btree ("at");--> statement-breakpoint
CREATE INDEX "_count_writers_age" ON "reprise"."_count_writers" USING btree ("updated_at");--> statement-breakpoint
CREATE INDEX "_slots_open" ON "reprise"."_slots" USING btree ("namespace","schedule","scheduled_at") WHERE finished_at is null;--> statement-breakpoint
CREATE INDEX "_slots_finished" ON "reprise"."_slots" USING btree ("finished_at");