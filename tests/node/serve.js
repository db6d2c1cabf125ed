// Calls a script's functions for tests/support/node.py: a line of JSON in, a line of JSON out.
import { createInterface } from "node:readline";

// Standard output carries the answers alone.
console.log = console.info = console.error;
const script = await import(`./${process.argv[2]}`);

for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...given] = JSON.parse(line);
  let answer;
  try {
    answer = { value: await script[name](...given) };
  } catch (error) {
    answer = { thrown: `${error.name}: ${error.message}` };
  }
  process.stdout.write(`${JSON.stringify(answer)}\n`);
}
