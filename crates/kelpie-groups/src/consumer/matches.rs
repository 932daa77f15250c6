//! The topics that a pattern matches, kept up to date without trying every topic again for each new image.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use kelpie_metadata::{Image, MetadataDelta};

use super::pattern;
use crate::owned::Text;

/// What one pattern matches in one image, before authorization. The default is right for the empty image.
#[derive(Debug, Default)]
pub(super) struct Matches {
    image: Image,
    topics: BTreeSet<Text>,
}

impl Matches {
    /// The topics in `image`, in the order of their names. A pattern from the log that we cannot compile matches nothing.
    pub(super) fn advance(&mut self, pattern: &str, image: &Image) -> &BTreeSet<Text> {
        let delta = MetadataDelta::between(&self.image, image);
        for topic in &delta.removed_topics {
            self.topics.remove(&*topic.name);
        }
        // It is compiled only for a new topic, and not kept, since it can take a mebibyte for each group.
        let regex = LazyCell::new(|| pattern::compile(pattern));
        for topic in delta.changed_topics.iter().filter(|topic| self.image.topic_by_id(topic.id).is_none()) {
            if regex.as_ref().is_ok_and(|regex| regex.is_match(&topic.name)) {
                self.topics.insert(Text::copy(&topic.name));
            }
        }
        self.image = image.clone();
        &self.topics
    }
}

#[cfg(test)]
mod tests {
    use kelpie_metadata::records::{Record, RemoveTopicRecord, TopicRecord};
    use kelpie_wire::Uuid;

    use super::*;

    #[test]
    fn the_matches_are_those_of_a_scan_however_many_images_are_skipped() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut image, mut matches) = (Image::default(), Matches::default());
        for step in 0..200 {
            for _ in 0..random.u8(..12) {
                let name = format!("t{}", random.u8(..20));
                let record: Record = match image.topic(&name) {
                    Some(topic) => RemoveTopicRecord { topic_id: topic.id }.into(),
                    None => TopicRecord { name: name.into(), topic_id: Uuid::random(&mut random) }.into(),
                };
                image.apply(record).unwrap();
            }
            let scanned = image.topics().map(|topic| &*topic.name).filter(|name| name.starts_with("t1"));
            assert!(matches.advance("t1.*", &image).iter().map(Text::as_str).eq(scanned), "step {step}");
        }
    }
}
