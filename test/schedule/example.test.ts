// The example's own test, as its users would run it.
import "../../examples/scheduled-report/report.test.ts"
