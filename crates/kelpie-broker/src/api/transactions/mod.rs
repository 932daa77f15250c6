//! The APIs of transactions. `kelpie-transactions` has the rules, and the codes that each version knows.

mod add_partitions;
mod describe;
mod describe_producers;
mod end_txn;
mod init_producer_id;
mod write_txn_markers;
