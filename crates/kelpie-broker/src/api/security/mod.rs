//! Describing ACLs, quotas and credentials. The controller decides their changes.

mod describe_acls;
mod describe_client_quotas;
mod describe_user_scram_credentials;
