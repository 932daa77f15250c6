//! Groups' settings (KIP-848), which say how a share group is delivered to.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::BoxFuture;
use kelpie_wire::Str;
use kelpie_wire::messages::describe_configs::{DescribeConfigsRequest, Resource};

use crate::{ByName, Client, Error};

const GROUP_RESOURCE: i8 = 32;

impl Client {
    /// Gives the value of every setting of each group, whether it is the group's own or a default.
    pub fn group_configs<'a>(&'a self, groups: &'a BTreeSet<Str>) -> BoxFuture<'a, ByName<BTreeMap<Str, Str>>> {
        Box::pin(async move { self.retry_each(groups.clone(), |names, _| self.describe_group_configs(names)).await })
    }

    async fn describe_group_configs(&self, names: BTreeSet<Str>) -> Result<ByName<BTreeMap<Str, Str>>, Error> {
        let resource =
            |resource_name| Resource { resource_type: GROUP_RESOURCE, resource_name, configuration_keys: None };
        let request =
            DescribeConfigsRequest { resources: names.into_iter().map(resource).collect(), ..Default::default() };
        let mut groups = ByName::new();
        for group in self.ask_at(None, &request, 1..).await?.results {
            let values = group.configs.into_iter().filter_map(|config| Some((config.name, config.value?)));
            let outcome = group.error_code.into_result().map_err(|code| Error::group(&group.resource_name, code));
            groups.insert(group.resource_name, outcome.map(|()| values.collect()));
        }
        Ok(groups)
    }
}
