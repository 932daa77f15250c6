// What every worker's broker holds. A test that changes something makes a topic or a group of its own.

export const MINUTE = 60_000;
/** There is an order every six seconds, for the two hours from here. */
export const START = Math.floor(Date.now() / MINUTE) * MINUTE - 121 * MINUTE;
export const minute = (count) => START + count * MINUTE;
/** For these minutes, every other order has `cents: null`. */
export const INCIDENT = [minute(80), minute(100)];

export const orders = Array.from({ length: 1200 }, (_, id) => {
  const timestamp = START + id * 6000;
  const isBroken = timestamp >= INCIDENT[0] && timestamp < INCIDENT[1] && id % 2 === 0;
  const customer = { country: ["NZ", "FR", "JP", "BR", "CA"][id % 5] };
  return {
    partition: id % 3,
    timestamp,
    key: `customer-${id % 120}`,
    value: JSON.stringify({ id, cents: isBroken ? null : 100 + id, customer }),
    headers: [{ key: "source", value: id % 7 === 0 ? "phone" : "web" }],
  };
});

/** It closes a quoted attribute, has an element that would load and one that would run, and turns the text around. */
export const HOSTILE = `"'><img src=/injected onerror=alert(1)><script>alert(2)</script>\u202e&amp;`;

export async function stock(cluster) {
  await cluster.createTopic("orders", 3, orders, ["--config", "retention.bytes=1073741824"]);
  // The groups that tests move read this one, so that they do not crowd the others off the chart of orders.
  await cluster.createTopic("returns", 3, orders);
  await cluster.createTopic("empty", 1);
  await cluster.createTopic("hostile", 1, [
    { timestamp: minute(0), key: HOSTILE, value: HOSTILE, headers: [{ key: HOSTILE, value: HOSTILE }] },
    { timestamp: minute(1), key: HOSTILE, value: JSON.stringify({ [HOSTILE]: "before" }) },
    { timestamp: minute(2), key: HOSTILE, value: JSON.stringify({ [HOSTILE]: HOSTILE }) },
  ]);
  // By name they are in the opposite order to how far they are behind.
  await cluster.commit("audit", "orders", "latest");
  await cluster.commit("billing", "orders", INCIDENT[0]);
  await cluster.commit("shipping", "orders", minute(30));
  await cluster.commit(HOSTILE, "hostile", "latest");
}

/** A filter that is within the limit for one record, and takes many seconds over all the orders. */
export const SLOW = "last(range(300000)) > 0";
