//! Every message declaration, against the JSON specs in Kafka's jars, and every setting that those jars define.
//!
//! The specs are not in this repository, so the check itself runs only when asked:
//!
//! ```sh
//! export KAFKA_SPECS=$(reference/kafka specs) KAFKA_SETTINGS=$(reference/kafka settings)
//! cargo test --test binary kafka_specs -- --ignored
//! ```

mod compare;
mod mistakes;
mod settings;
mod spec;

use std::collections::HashMap;
use std::{env, fs};

use self::compare::Tags;
use self::spec::Spec;

#[test]
#[ignore = "needs Kafka's specs in $KAFKA_SPECS"]
fn every_declaration_matches_its_spec() {
    let folder = env::var_os("KAFKA_SPECS").expect("set KAFKA_SPECS to the folder that `reference/kafka specs` prints");
    let files = fs::read_dir(folder).unwrap().map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap());
    let specs: HashMap<_, _> = files.map(|text| Spec::parse(&text)).map(|spec| (spec.name.clone(), spec)).collect();

    let messages = kelpie_wire::messages::schemas().into_iter().map(|declared| (declared, Tags::All));
    let records =
        [kelpie_metadata::schemas(), kelpie_groups::schemas(), kelpie_share::schemas(), kelpie_transactions::schemas()];
    let records = records.into_iter().flatten().map(|declared| (declared, Tags::OnlyThoseUsed));
    let mut differences = Vec::new();
    for (declared, tags) in messages.chain(records) {
        match specs.get(declared.name) {
            Some(spec) => differences.extend(compare::differences(&declared, spec, tags)),
            None => differences.push(format!("{} has no spec", declared.name)),
        }
    }
    assert!(differences.is_empty(), "\n{}", differences.join("\n"));
}
