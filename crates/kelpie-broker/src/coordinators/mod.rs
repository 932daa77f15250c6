//! The group, transaction and share coordinators, hosted on the partitions that this broker leads.

mod add_partitions;
mod appends;
mod groups;
mod hosting;
mod log;
mod marker_delivery;
mod marker_writer;
mod partition_codes;
mod producer_ids;
mod share_states;
#[cfg(test)]
mod tests;
mod transactions;

pub use groups::GroupCoordinator;
pub use hosting::Coordinators;
pub use share_states::ShareCoordinator;
pub use transactions::TransactionCoordinator;
