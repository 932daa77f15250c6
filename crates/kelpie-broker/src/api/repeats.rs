//! Finding the partitions that a request names more than once.

use std::hash::Hash;

use foldhash::HashSet;

/// Takes each topic's key and the indexes of its partitions. A topic may come several times.
pub(super) fn repeated<Topic, Indexes>(topics: impl Iterator<Item = (Topic, Indexes)> + Clone) -> HashSet<(Topic, i32)>
where
    Topic: Copy + Eq + Hash,
    Indexes: Iterator<Item = i32>,
{
    // The usual request, which needs no set: one topic, and its partitions in order.
    let mut rest = topics.clone();
    if rest.next().is_none_or(|(_, indexes)| indexes.is_sorted_by(|one, next| one < next)) && rest.next().is_none() {
        return HashSet::default();
    }
    let mut seen = HashSet::default();
    seen.reserve(topics.clone().map(|(_, indexes)| indexes.size_hint().0).sum());
    topics
        .flat_map(|(topic, indexes)| indexes.map(move |index| (topic, index)))
        .filter(|&key| !seen.insert(key))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_are_found_within_and_across_mentions_of_a_topic() {
        let find = |topics: &[(&'static str, &[i32])]| {
            Vec::from_iter(repeated(topics.iter().map(|&(topic, indexes)| (topic, indexes.iter().copied()))))
        };
        assert_eq!(find(&[("a", &[2, 0, 1]), ("b", &[0])]), []);
        assert_eq!(find(&[("a", &[0, 1, 1])]), [("a", 1)]);
        assert_eq!(find(&[("a", &[0]), ("b", &[0]), ("a", &[0])]), [("a", 0)]);
    }
}
