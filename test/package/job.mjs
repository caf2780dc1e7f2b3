// Prints how many tools ran. It never calls close().
import { taskKeyFor, tool, withTask } from "reprise"

let ran = 0
const today = tool({ name: "today", kind: "read", reads: ["calendar"] }, () => (ran++, new Date(0)))
const date = await withTask(taskKeyFor("job", process.argv[2]), () => today(process.argv[2]))
console.log(ran, date.toISOString())
