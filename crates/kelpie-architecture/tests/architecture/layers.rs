//! Which crate may depend on which.

use crate::workspace::{Dependency, Package};

pub(crate) struct Layers {
    /// Every crate. Each may depend only on those after it, even in its tests.
    pub(crate) top_to_bottom: &'static [&'static str],
    /// The crates that may depend on less than that, each with all that it may use.
    pub(crate) restricted: &'static [(&'static str, &'static [&'static str])],
    /// The crates that the product is built without.
    pub(crate) for_tests_only: &'static [&'static str],
}

impl Layers {
    /// A sentence for each broken rule.
    pub(crate) fn violations(&self, packages: &[Package]) -> Vec<String> {
        let mut violations = Vec::new();
        for Package { name, dependencies, .. } in packages {
            if self.position(name).is_none() {
                violations.push(format!("{name} is missing from the table of layers"));
            }
            for dependency in dependencies {
                if let Some(objection) = self.objection(name, dependency) {
                    violations.push(format!("{name} depends on {}, which {objection}", dependency.name));
                }
            }
        }
        violations
    }

    fn objection(&self, user: &str, dependency: &Dependency) -> Option<&'static str> {
        let used = dependency.name.as_str();
        let is_for_tests = |name| self.for_tests_only.contains(&name);
        if self.position(used)? < self.position(user)? {
            Some("is above it")
        } else if self.restricted.iter().any(|(name, allowed)| *name == user && !allowed.contains(&used)) {
            Some("is not among the few that it may use")
        } else if dependency.is_shipped && is_for_tests(used) && !is_for_tests(user) {
            Some("is for tests only")
        } else {
            None
        }
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.top_to_bottom.iter().position(|&listed| listed == name)
    }
}
