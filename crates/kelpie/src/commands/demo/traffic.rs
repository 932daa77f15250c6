//! What the shop writes, and when. The past and the present come from one sequence, so no seam shows between them.

use std::collections::BTreeMap;
use std::f64::consts::TAU;

use fastrand::Rng;
use kelpie_client::TopicPartition;
use kelpie_wire::batch::Record;
use kelpie_wire::{Bytes, Offset, Timestamp};

use super::customers::Customer;
use super::orders::{Order, UNPRICED};
use super::topic::Topic;

/// Every demo tells the same story.
const SEED: u64 = 4515;
const FIRST_ORDER: u64 = 1000;
const ORDERS_PER_SECOND: f64 = 3.0;
/// The rate swells and ebbs in waves, each with a period in minutes and a share of the rate.
const WAVES: [(f64, f64); 3] = [(47.0, 0.3), (13.0, 0.2), (3.7, 0.1)];
/// One order in so many changes its customer's account.
const ORDERS_PER_CHANGE: u8 = 12;
/// One order in so many is set aside, for each cause.
const DEAD_LETTERS: [(u64, &str); 2] = [(1103, "timeout"), (2311, "invalid")];

/// Each topic's records, in order.
pub(super) type Records = BTreeMap<Topic, Vec<Record>>;

#[derive(Debug)]
pub(super) struct Traffic {
    rng: Rng,
    customers: Vec<Customer>,
    bad_release_at: Timestamp,
    next_order: u64,
    next_order_at: Timestamp,
    unwritten: Records,
}

impl Traffic {
    pub(super) fn new(start: Timestamp, bad_release_at: Timestamp) -> Self {
        let mut rng = Rng::with_seed(SEED);
        let customers = Customer::all(&mut rng);
        let accounts = customers.iter().map(|customer| record(start, customer.key(), customer.json(), &[]));
        let unwritten = [(Topic::Customers, accounts.collect())].into();
        Self { rng, customers, bad_release_at, next_order: FIRST_ORDER, next_order_at: start, unwritten }
    }

    /// All that has happened since the last call.
    pub(super) fn until(&mut self, now: Timestamp) -> Records {
        while self.next_order_at <= now {
            self.place_order();
            self.next_order += 1;
            self.next_order_at.0 += self.pause_ms();
        }
        std::mem::take(&mut self.unwritten)
    }

    fn place_order(&mut self) {
        let Self { rng, customers, unwritten, next_order_at: at, .. } = self;
        let mut write = |topic, key, value, headers: &[_]| {
            unwritten.entry(topic).or_default().push(record(*at, key, value, headers));
        };
        let chosen = rng.usize(..customers.len());
        let customer = &mut customers[chosen];
        let is_release_bad = *at >= self.bad_release_at;
        let order = Order::new(self.next_order, *customer, is_release_bad, rng);
        let key = order.number.to_string();
        let release = ("release", if is_release_bad { "2.4.0" } else { "2.3.1" });
        if let Some(&(_, cause)) = DEAD_LETTERS.iter().find(|(period, _)| order.number.is_multiple_of(*period)) {
            return write(Topic::DeadLetters, key, order.json(), &[release, ("cause", cause)]);
        }
        write(Topic::Orders, key.clone(), order.json(), &[release]);
        if let Some(payment) = order.payment(rng) {
            write(Topic::Payments, key, payment, &[]);
        }
        if rng.u8(..ORDERS_PER_CHANGE) == 0 {
            customer.change(rng);
            write(Topic::Customers, customer.key(), customer.json(), &[]);
        }
    }

    /// Customers do not wait for each other, so the pauses between their orders are exponential.
    fn pause_ms(&mut self) -> i64 {
        let minutes = (self.next_order_at.0 - self.bad_release_at.0) as f64 / 60_000.0;
        let swell: f64 = WAVES.iter().map(|(period, share)| share * (TAU * minutes / period).sin()).sum();
        let seconds = -(1.0 - self.rng.f64()).ln() / (ORDERS_PER_SECOND * (1.0 + swell));
        (seconds * 1000.0) as i64
    }
}

fn record(timestamp: Timestamp, key: String, value: String, headers: &[(&'static str, &'static str)]) -> Record {
    let headers = headers.iter().map(|&(name, value)| (Bytes::from(name), Some(Bytes::from(value)))).collect();
    Record { offset: Offset(0), timestamp, key: Some(key.into()), value: Some(value.into()), headers }
}

/// Where each partition will have its first order without a price, if these are its first records.
pub(super) fn first_unpriced(history: &Records) -> BTreeMap<TopicPartition, Offset> {
    let is_unpriced = |order: &Record| {
        order.value.as_deref().is_some_and(|json| str::from_utf8(json).is_ok_and(|json| json.contains(UNPRICED)))
    };
    let find = |it: TopicPartition| {
        let orders = history.get(&Topic::Orders)?.iter();
        let mut own = orders.filter(|order| Topic::Orders.partition_of(order) == it.partition);
        let offset = own.position(is_unpriced)?;
        Some((it, Offset(offset as i64)))
    };
    Topic::Orders.partitions().filter_map(find).collect()
}
