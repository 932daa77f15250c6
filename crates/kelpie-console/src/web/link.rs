//! A path and its parameters, which is all the state that a page has.

use std::fmt;

use axum::http::Uri;

/// A place in the console. Its text is safe in an attribute and in a header.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Link {
    path: String,
    pairs: Vec<(String, String)>,
}

impl Link {
    /// The path must need no escaping.
    pub(crate) fn to(path: impl Into<String>) -> Self {
        Self { path: path.into(), pairs: Vec::new() }
    }

    pub(crate) fn of(uri: &Uri) -> Self {
        let pairs = decode(uri.query().unwrap_or_default());
        // To a browser, a path that begins with two slashes names another host.
        Self { path: format!("/{}", uri.path().trim_start_matches(['/', '\\'])), pairs }
    }

    /// Its parameters as one value of a form's `kept` field. A browser would change the line breaks in separate ones.
    pub(crate) fn packed(&self) -> String {
        form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.pairs).finish()
    }

    /// The link that a form with a `kept` field stands for.
    pub(crate) fn unpacked(&self) -> Option<Self> {
        let kept = decode(self.all("kept").next()?).into_iter().chain(self.pairs.clone());
        Some(Self { path: self.path.clone(), pairs: kept.collect() }.without(&["kept"]))
    }

    pub(crate) fn path(&self) -> &str {
        &self.path
    }

    pub(crate) fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.pairs.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub(crate) fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        self.pairs().filter(move |(own, _)| *own == name).map(|(_, value)| value)
    }

    /// A form sends its empty fields too, and those count as absent.
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.all(name).find(|value| !value.is_empty())
    }

    /// The same parameters on another page.
    pub(crate) fn at(&self, path: impl Into<String>) -> Self {
        Self { path: path.into(), pairs: self.pairs.clone() }
    }

    /// With this value in place of any other.
    pub(crate) fn with(&self, name: &str, value: impl ToString) -> Self {
        self.without(&[name]).and(name, value)
    }

    /// With this value beside any others.
    pub(crate) fn and(&self, name: &str, value: impl ToString) -> Self {
        let value = value.to_string();
        let mut link = self.without_pair(name, &value);
        link.pairs.push((name.to_owned(), value));
        link
    }

    pub(crate) fn without(&self, names: &[&str]) -> Self {
        self.keeping(|name, _| !names.contains(&name))
    }

    pub(crate) fn without_pair(&self, name: &str, value: &str) -> Self {
        self.keeping(|own_name, own_value| (own_name, own_value) != (name, value))
    }

    pub(crate) fn keeping(&self, is_kept: impl Fn(&str, &str) -> bool) -> Self {
        let pairs = self.pairs.iter().filter(|(name, value)| is_kept(name, value)).cloned().collect();
        Self { path: self.path.clone(), pairs }
    }
}

impl fmt::Display for Link {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.path)?;
        if self.pairs.is_empty() {
            return Ok(());
        }
        write!(formatter, "?{}", self.packed())
    }
}

fn decode(query: &str) -> Vec<(String, String)> {
    form_urlencoded::parse(query.as_bytes()).into_owned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_value_comes_back_as_it_was() {
        for value in ["a b+c", "../..", "\"><script>", "a&b=c#d", "%2F", "grüße\n\0"] {
            let link = Link::to("/group").with("name", value);
            assert_eq!(Link::of(&link.to_string().parse().unwrap()).get("name"), Some(value));
            assert_eq!(Link::to("/group").with("kept", link.packed()).unpacked(), Some(link));
        }
    }

    #[test]
    fn a_path_never_names_another_host() {
        for path in ["//example.com/", "/\\example.com/", "/\\/example.com/"] {
            assert_eq!(Link::of(&path.parse().unwrap()).to_string(), "/example.com/");
        }
    }

    #[test]
    fn a_value_is_added_once() {
        let link = Link::to("/").and("where", "a").and("where", "b").and("where", "b");
        assert_eq!(link.to_string(), "/?where=a&where=b");
        assert_eq!(link.with("where", "c").to_string(), "/?where=c");
    }
}
