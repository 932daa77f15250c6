// Drives KafkaJS, with the commands and lines that ../README.md describes.
import { text } from "node:stream/consumers";
import kafkajs from "kafkajs";

const { CompressionTypes, Kafka, logLevel } = kafkajs;
const [command, address, topic, argument] = process.argv.slice(2);
// The library's own logger writes to the standard output, which is for records.
const kafka = new Kafka({
  brokers: [address],
  logLevel: logLevel.WARN,
  logCreator: () => (entry) => console.error(entry.log),
});

/** @type {Record<string, kafkajs.CompressionTypes>} */
const codecs = {
  none: CompressionTypes.None,
  gzip: CompressionTypes.GZIP,
  snappy: CompressionTypes.Snappy,
  lz4: CompressionTypes.LZ4,
  zstd: CompressionTypes.ZSTD,
};

async function lines() {
  return (await text(process.stdin)).trimEnd().split("\n");
}

/** @param {string} line */
function parse(line) {
  const [partition, timestamp, key, value] = line.split(" ");
  return { partition: Number(partition), timestamp, key, value };
}

/** @param {kafkajs.EachMessagePayload} payload */
function format({ partition, message }) {
  return `${message.offset} ${partition} ${message.timestamp} ${message.key} ${message.value}`;
}

/** @param {string} groupId */
async function subscribe(groupId) {
  const consumer = kafka.consumer({ groupId, readUncommitted: false });
  await consumer.connect();
  await consumer.subscribe({ topic, fromBeginning: true });
  return consumer;
}

/** @param {string} codec */
async function produce(codec) {
  const producer = kafka.producer();
  await producer.connect();
  await producer.send({ topic, compression: codecs[codec], messages: (await lines()).map(parse) });
  await producer.disconnect();
}

/** @param {string} transactionalId */
async function transact(transactionalId) {
  const producer = kafka.producer({ transactionalId, idempotent: true, maxInFlightRequests: 1 });
  await producer.connect();
  for (const line of await lines()) {
    const [ending, ...records] = line.split("\t");
    const transaction = await producer.transaction();
    await transaction.send({ topic, messages: records.map(parse) });
    await (ending === "commit" ? transaction.commit() : transaction.abort());
  }
  await producer.disconnect();
}

/** @param {string} group */
async function consume(group) {
  const consumer = await subscribe(group);
  await consumer.run({ autoCommitInterval: 100, eachMessage: async (payload) => console.log(format(payload)) });
  await text(process.stdin);
  await consumer.disconnect();
}

/** @param {string} millis */
async function seek(millis) {
  const admin = kafka.admin();
  await admin.connect();
  const found = await admin.fetchTopicOffsetsByTimestamp(topic, Number(millis));
  await admin.disconnect();
  // The library reads only as a member of a group.
  const consumer = await subscribe(`seek-${topic}`);
  const first = await new Promise((resolve, reject) => {
    consumer.run({ eachMessage: async (payload) => void (payload.partition === 0 && resolve(payload)) }).catch(reject);
    found.forEach(({ partition, offset }) => consumer.seek({ topic, partition, offset }));
  });
  console.log(format(first));
  await consumer.disconnect();
}

/** @type {Record<string, (argument: string) => Promise<void>>} */
const commands = { produce, transact, consume, seek };
await commands[command](argument);
