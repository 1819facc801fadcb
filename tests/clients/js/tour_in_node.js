import { json } from "node:stream/consumers";
import { tour } from "./tour.js";

console.log(JSON.stringify(await tour(await json(process.stdin))));
