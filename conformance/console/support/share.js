// A member of a share group, which kcat cannot be. It only sends heartbeats, so it needs one request.

import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { connect } from "node:net";
import { expect } from "@playwright/test";

const SHARE_GROUP_HEARTBEAT = 76;
const [JOINING, LEAVING] = [0, -1];

function integer(value, bytes) {
  const buffer = Buffer.alloc(bytes);
  buffer.writeIntBE(value, 0, bytes);
  return buffer;
}

/** The text must be shorter than 127 bytes. */
const compact = (text) => Buffer.concat([integer(Buffer.byteLength(text) + 1, 1), Buffer.from(text)]);

/** Sends version 1 on a connection of its own, and gives the error code and the member's epoch. */
async function heartbeat({ address, group, topic, clientId, id }, epoch) {
  const none = integer(0, 1);
  const client = [integer(Buffer.byteLength(clientId), 2), Buffer.from(clientId)];
  const header = [integer(SHARE_GROUP_HEARTBEAT, 2), integer(1, 2), integer(0, 4), ...client, none];
  const body = [compact(group), compact(id), integer(epoch, 4), none, integer(2, 1), compact(topic), none];
  const request = Buffer.concat([...header, ...body]);
  const [host, port] = address.split(":");
  const socket = connect(Number(port), host);
  await once(socket, "connect");
  socket.write(Buffer.concat([integer(request.length, 4), request]));
  let response = Buffer.alloc(0);
  for await (const chunk of socket) {
    response = Buffer.concat([response, chunk]);
    if (response.length >= 4 && response.length >= 4 + response.readInt32BE(0)) break;
  }
  const code = response.readInt16BE(13);
  // Without an error there is no message, so the member's id comes next and then its epoch.
  return { code, epoch: code === 0 ? response.readInt32BE(16 + Math.max(response[16], 1)) : epoch };
}

/** Joins, and waits until the member has partitions. It stays for a session timeout after each `beat`. */
export async function joinShareGroup(cluster, group, topic, clientId) {
  const member = { address: cluster.address, group, topic, clientId, id: randomBytes(16).toString("base64url") };
  let epoch = JOINING;
  const beat = async () => {
    const answer = await heartbeat(member, epoch);
    epoch = answer.epoch;
    return answer.code;
  };
  // Looking the group up makes its coordinator, on a cluster that has had none.
  const isAssigned = async () => {
    const described = await cluster.json(["groups", "describe", group]).catch(() => []);
    const own = described[0]?.members?.find(({ id }) => id === member.id);
    return (await beat()) === 0 && own?.assignment.length > 0;
  };
  await expect.poll(isAssigned, { timeout: 60_000 }).toBe(true);
  return { beat, leave: async () => expect((await heartbeat(member, LEAVING)).code).toBe(0) };
}
