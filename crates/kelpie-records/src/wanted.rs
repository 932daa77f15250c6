//! The parts of a value that a filter looks at. A decoder checks the other parts, and does not write them out.

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Wanted {
    All,
    /// Of an object, these members. Of any other value, all. Each name is a JSON string, with its quotes.
    Members(Vec<(Vec<u8>, Wanted)>),
}

impl Wanted {
    pub(crate) const NO_MEMBERS: Self = Self::Members(Vec::new());

    /// What is wanted of the member whose name is this JSON string.
    #[inline]
    pub(crate) fn member(&self, quoted_name: &[u8]) -> Option<&Self> {
        match self {
            Self::All => Some(self),
            Self::Members(members) => members.iter().find(|(name, _)| name == quoted_name).map(|(_, wanted)| wanted),
        }
    }

    /// Keeps the value at a path, and gives what is wanted of it.
    pub(crate) fn reach(&mut self, path: &[String]) -> &mut Self {
        let Some((first, rest)) = path.split_first() else { return self };
        let Self::Members(members) = self else { return self };
        let quoted_name = serde_json::Value::from(first.as_str()).to_string().into_bytes();
        let index = members.iter().position(|(name, _)| *name == quoted_name).unwrap_or_else(|| {
            members.push((quoted_name, Self::NO_MEMBERS));
            members.len() - 1
        });
        members[index].1.reach(rest)
    }
}
