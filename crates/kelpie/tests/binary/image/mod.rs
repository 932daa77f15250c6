//! The container image without a container engine: `deploy/image/install` lays its files out in a directory.

mod compose;
mod fixture;
mod testcontainers;
mod tools;
