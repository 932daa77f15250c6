//! No setting of Kafka's own is taken for a slip.

use std::env;

use kelpie_client::SettingsError;
use kelpie_settings::{SettingError, Settings, Warning};

#[test]
#[ignore = "needs the names of Kafka's settings in $KAFKA_SETTINGS"]
fn no_setting_of_kafkas_is_a_near_miss() {
    let listed = env::var("KAFKA_SETTINGS").expect("set KAFKA_SETTINGS to what `reference/kafka settings` prints");
    let settings: Vec<_> = listed.lines().map(|line| line.split_once(' ').unwrap()).collect();
    assert!(settings.contains(&("broker", "log.dirs")) && settings.contains(&("client", "acks")));

    let mut faults = Vec::new();
    for (owner, name) in settings {
        let prefixes = ["", "listener.name.plaintext.", "listener.name.other.", "listener.name.plaintext.plain."];
        for name in prefixes.map(|prefix| format!("{prefix}{name}")) {
            match Settings::new([(name.clone(), String::new())]) {
                Err(error @ SettingError::Misspelt { .. }) => faults.push(error.to_string()),
                Ok((_, warnings)) if owner == "broker" && matches!(warnings[..], [Warning::Unknown { .. }]) => {
                    faults.push(format!("{name} is not known to be Kafka's"));
                }
                _ => {}
            }
        }
        // The commands refuse what they do not support only if it is about security.
        if let Err(error @ SettingsError::Unknown { .. }) =
            kelpie_client::Settings::read(&[(name, "1")].into_iter().collect())
            && !["sasl.", "ssl.", "security."].iter().any(|subject| name.starts_with(subject))
        {
            faults.push(error.to_string());
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}
