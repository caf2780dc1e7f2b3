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
CREATE INDEX "_plans_age" ON "reprise"."_plans" USING btree ("updated_at");