// The processes of a test: a broker, the commands, consoles and consumers.

import { execFile, spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { expect } from "@playwright/test";

const { BROKER, KELPIE = "kelpie", KEEP } = process.env;
if (!BROKER) throw new Error("set BROKER to the command that starts a broker; see ../README.md");

export const isKafka = BROKER.endsWith("kafka serve");

const running = new Set();
process.on("exit", () => {
  for (const child of running) child.kill("SIGKILL");
});

const succeeds = (promise) =>
  promise.then(
    () => true,
    () => false,
  );

/** As the Go harness does, it claims a port below the ephemeral range by holding the UDP port of that number. */
async function freePort() {
  for (;;) {
    const port = randomInt(20000, 30000);
    const claim = createSocket("udp4").bind(port, "127.0.0.1").unref();
    if ((await succeeds(once(claim, "listening"))) && (await canListen(port))) return port;
    claim.close();
  }
}

async function canListen(port) {
  const probe = createServer().listen(port, "127.0.0.1");
  const isFree = await succeeds(once(probe, "listening"));
  await new Promise((resolve) => probe.close(resolve));
  return isFree;
}

class Process {
  log = "";

  constructor([program, ...words], env) {
    this.child = spawn(program, words, { env, stdio: ["ignore", "pipe", "pipe"] });
    running.add(this.child);
    this.ended = once(this.child, "close").then(() => running.delete(this.child));
    this.child.stderr.setEncoding("utf8").on("data", (text) => {
      this.log += text;
    });
    const line = once(createInterface(this.child.stdout), "line").then(([first]) => first);
    this.firstLine = Promise.race([line, this.ended.then(() => undefined)]);
  }

  async stop(signal = "SIGKILL") {
    this.child.kill(signal);
    await this.ended;
  }
}

class Console extends Process {
  static async start(words, env) {
    const started = new Console(words, env);
    started.link = await started.firstLine;
    if (!started.link) throw new Error(`${words.join(" ")} printed no link: ${started.log}`);
    const { origin, searchParams } = new URL(started.link);
    return Object.assign(started, { origin, token: searchParams.get("token") });
  }

  /** A page's address, with the token that lets a new browser in. */
  linkTo(path, query = {}) {
    return `${this.origin}${path}?${new URLSearchParams({ ...query, token: this.token })}`;
  }

  /** The changes that it has logged as made. */
  changes() {
    return this.log.split("\n").filter((line) => line.includes("a change was made"));
  }

  /** The ids of the processes that run its searches. */
  workers() {
    const parentOf = (id) => {
      try {
        return Number(readFileSync(`/proc/${id}/status`, "utf8").match(/^PPid:\s*(\d+)/m)[1]);
      } catch {
        return undefined;
      }
    };
    return readdirSync("/proc").filter((id) => /^\d+$/.test(id) && parentOf(id) === this.child.pid);
  }
}

/** One node of $BROKER, and a home for commands that sees nothing of the user's contexts and history. */
export class Cluster {
  #clients = [];

  static async layOut() {
    const cluster = new Cluster();
    const [address, controller] = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
    const directory = mkdtempSync(join(tmpdir(), "conformance"));
    const settings = {
      "cluster.id": "a2VscGllLXJlZmVyZW5jZQ",
      "node.id": 1,
      "process.roles": "broker,controller",
      "controller.listener.names": "CONTROLLER",
      "controller.quorum.voters": `1@${controller}`,
      listeners: `PLAINTEXT://${address},CONTROLLER://${controller}`,
      "log.dirs": join(directory, "data"),
      "log.retention.ms": -1,
      "group.initial.rebalance.delay.ms": 0,
      "offsets.topic.num.partitions": 3,
      "offsets.topic.replication.factor": 1,
      "share.coordinator.state.topic.num.partitions": 3,
      "share.coordinator.state.topic.replication.factor": 1,
      "share.coordinator.state.topic.min.isr": 1,
    };
    const properties = join(directory, "server.properties");
    writeFileSync(
      properties,
      Object.entries(settings)
        .map(([name, value]) => `${name}=${value}\n`)
        .join(""),
    );
    const env = {
      ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("KELPIE_"))),
      KELPIE_BOOTSTRAP_SERVER: address,
      XDG_CONFIG_HOME: join(directory, "config"),
      XDG_STATE_HOME: join(directory, "state"),
      TMPDIR: directory,
      NO_COLOR: "1",
    };
    return Object.assign(cluster, { address, directory, properties, env });
  }

  async start() {
    const jvm = { KAFKA_HEAP_OPTS: "-Xmx512M", KAFKA_OPTS: "-XX:TieredStopAtLevel=1" };
    this.broker = new Process([...BROKER.split(" "), this.properties], { ...jvm, ...this.env });
    const isServing = async () => this.broker.child.exitCode !== null || (await succeeds(this.kelpie(["cluster"])));
    await expect.poll(isServing, { timeout: 90_000, intervals: [200] }).toBe(true);
    expect(this.broker.child.exitCode, this.broker.log).toBeNull();
  }

  async close() {
    await Promise.all([...this.#clients, this.broker].map((each) => each?.stop()));
    if (KEEP) console.error("kept", this.directory);
    else rmSync(this.directory, { recursive: true, force: true });
  }

  async #run(program, words, input) {
    const run = promisify(execFile)(program, words, { env: this.env, maxBuffer: Infinity, timeout: 300_000 });
    run.child.stdin.on("error", () => {}).end(input);
    return (await run).stdout;
  }

  kelpie(words, input) {
    return this.#run(KELPIE, words, input);
  }

  /** Runs a command that a page shows, through a shell as its reader would. */
  shell(command) {
    return this.#run("bash", ["-c", command.replace(/^kelpie /, '"$0" '), KELPIE]);
  }

  /** Starts any command whose first line is a console's link. */
  async open(words, env) {
    const started = await Console.start([KELPIE, ...words], { ...this.env, ...env });
    this.#clients.push(started);
    return started;
  }

  console(options = [], env = {}) {
    return this.open(["console", "--listen", "127.0.0.1:0", ...options], env);
  }

  /** Starts a member of a group that commits nothing, and waits until it has its partitions. */
  async join(group, topic) {
    const settings = ["-X", "enable.auto.commit=false", "-X", "client.id=reader"];
    const member = new Process(["kcat", "-b", this.address, ...settings, "-G", group, topic], this.env);
    this.#clients.push(member);
    await expect.poll(() => member.log).toContain("assigned");
    return member;
  }

  async json(words) {
    return JSON.parse(await this.kelpie([...words, "--json"]));
  }

  /** A group's offsets, in the order of its partitions. */
  async commits(group) {
    return (await this.json(["lag", group])).map(({ committed }) => committed);
  }

  async createTopic(topic, partitions, records = [], options = []) {
    await this.kelpie(["topics", "create", topic, "--partitions", partitions, ...options]);
    if (records.length > 0) await this.produce(topic, records);
  }

  /** The records are as `replay --json` prints them. */
  produce(topic, records) {
    return this.kelpie(["produce", topic, "--json"], records.map((record) => JSON.stringify(record)).join("\n"));
  }

  /** Gives a group commits in a topic, at a time. */
  commit(group, topic, to) {
    return this.kelpie(["rewind", group, "--topic", topic, "--to", to, "--allow-new-topics", "--execute"]);
  }
}

export function jsonLines(text) {
  return text
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}
