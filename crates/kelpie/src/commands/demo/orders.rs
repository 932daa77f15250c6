//! What is ordered and paid for.

use fastrand::Rng;

use super::customers::Customer;

/// Each product, and its price in cents.
const CATALOGUE: [(&str, u32); 8] = [
    ("mug", 1290),
    ("lead", 2449),
    ("collar", 1875),
    ("whistle", 699),
    ("blanket", 3950),
    ("biscuits", 549),
    ("bowl", 1125),
    ("frisbee", 899),
];
const METHODS: [&str; 4] = ["card", "card", "wallet", "transfer"];
/// What the bad release leaves in an order.
pub(super) const UNPRICED: &str = r#""cents":null"#;

/// The JSON is written by hand, since an hour of it has to be ready at once, even in a debug build.
#[derive(Debug)]
pub(super) struct Order {
    pub(super) number: u64,
    customer: Customer,
    items: Vec<String>,
    cents: Option<u32>,
}

impl Order {
    /// The bad release loses the price of every order in euros, which a search or a count by currency can discover.
    pub(super) fn new(number: u64, customer: Customer, is_release_bad: bool, rng: &mut Rng) -> Self {
        let mut cents = 0;
        let count = rng.usize(1..=3);
        let chosen = CATALOGUE.iter().cycle().skip(rng.usize(..CATALOGUE.len())).take(count);
        let items = chosen.map(|(sku, price)| {
            let quantity = rng.u32(1..=3);
            cents += price * quantity;
            format!(r#"{{"sku":"{sku}","quantity":{quantity}}}"#)
        });
        let items = items.collect();
        let is_priced = !is_release_bad || customer.country.currency != "EUR";
        Self { number, customer, items, cents: is_priced.then_some(cents) }
    }

    pub(super) fn json(&self) -> String {
        let Self { number, customer, .. } = self;
        let price = self.cents.map_or(UNPRICED.to_owned(), |cents| format!(r#""cents":{cents}"#));
        format!(
            r#"{{"order":{number},{price},"currency":"{}","country":"{}","customer":"{}","items":[{}],"status":"placed"}}"#,
            customer.country.currency,
            customer.country.code,
            customer.key(),
            self.items.join(","),
        )
    }

    /// An order without a price cannot be paid for.
    pub(super) fn payment(&self, rng: &mut Rng) -> Option<String> {
        let method = METHODS[rng.usize(..METHODS.len())];
        let status = if rng.u8(..100) < 4 { "declined" } else { "captured" };
        Some(format!(
            r#"{{"order":{},"cents":{},"currency":"{}","method":"{method}","status":"{status}"}}"#,
            self.number, self.cents?, self.customer.country.currency,
        ))
    }
}
