//! Who orders, and how their accounts change.

use fastrand::Rng;
use serde_json::json;

const FIRST_NAMES: [&str; 12] =
    ["Ada", "Bram", "Chiara", "Dario", "Elif", "Femke", "Gustav", "Hana", "Inès", "Jonas", "Kofi", "Lena"];
const LAST_NAMES: [&str; 13] = [
    "Adler", "Berg", "Costa", "Dubois", "Evans", "Fischer", "García", "Haas", "Ito", "Jansen", "Kaya", "Lund", "Moreau",
];
const COUNTRIES: [Country; 6] = [
    Country { code: "DE", currency: "EUR", cities: ["Berlin", "Hamburg", "Köln"] },
    Country { code: "FR", currency: "EUR", cities: ["Paris", "Lyon", "Nantes"] },
    Country { code: "NL", currency: "EUR", cities: ["Amsterdam", "Utrecht", "Delft"] },
    Country { code: "ES", currency: "EUR", cities: ["Madrid", "Sevilla", "Bilbao"] },
    Country { code: "IT", currency: "EUR", cities: ["Roma", "Milano", "Torino"] },
    Country { code: "GB", currency: "GBP", cities: ["London", "Leeds", "Bristol"] },
];

#[derive(Debug)]
pub(super) struct Country {
    pub(super) code: &'static str,
    pub(super) currency: &'static str,
    cities: [&'static str; 3],
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Customer {
    id: usize,
    pub(super) country: &'static Country,
    moves: usize,
    points: u32,
    has_newsletter: bool,
}

impl Customer {
    /// Everyone, each with a name of their own.
    pub(super) fn all(rng: &mut Rng) -> Vec<Self> {
        let customer = |id| {
            let country = &COUNTRIES[rng.usize(..COUNTRIES.len())];
            Self { id, country, moves: id, points: rng.u32(..400), has_newsletter: rng.bool() }
        };
        (0..FIRST_NAMES.len() * LAST_NAMES.len()).map(customer).collect()
    }

    /// Changes one thing, so that two versions of a key are easy to compare.
    pub(super) fn change(&mut self, rng: &mut Rng) {
        match rng.u8(..6) {
            0 => self.moves += 1,
            1 => self.has_newsletter = !self.has_newsletter,
            _ => self.points += rng.u32(10..150),
        }
    }

    pub(super) fn key(&self) -> String {
        format!("c-{}", 100 + self.id)
    }

    pub(super) fn json(&self) -> String {
        let Country { code, cities, .. } = self.country;
        let tier = match self.points {
            ..300 => "bronze",
            300..600 => "silver",
            600.. => "gold",
        };
        let account = json!({
            "customer": self.key(),
            "name": format!("{} {}", FIRST_NAMES[self.id % FIRST_NAMES.len()], LAST_NAMES[self.id % LAST_NAMES.len()]),
            "address": { "city": cities[self.moves % cities.len()], "country": code },
            "tier": tier,
            "points": self.points,
            "newsletter": self.has_newsletter,
        });
        account.to_string()
    }
}
