//! Looking up names.

use std::{
    io,
    net::{IpAddr, ToSocketAddrs},
    sync::Arc,
};

use async_trait::async_trait;
use tokio::sync::Semaphore;

/// Each look-up blocks a thread of the pool that starts commands, so a command must not be able to take them all.
const MAX_LOOKUPS: usize = 8;

/// It is given only names that are listed or approved, since a look-up can carry data out by itself.
#[async_trait]
pub trait Resolver: Send + Sync {
    async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>>;
}

/// The operating system's resolver.
pub struct SystemResolver(Arc<Semaphore>);

impl Default for SystemResolver {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(MAX_LOOKUPS)))
    }
}

#[async_trait]
impl Resolver for SystemResolver {
    async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        let (permit, name) = (Arc::clone(&self.0).acquire_owned().await, name.to_owned());
        let lookup = tokio::task::spawn_blocking(move || {
            let _held = permit;
            Ok((name, 0).to_socket_addrs()?.map(|address| address.ip()).collect())
        });
        lookup.await?
    }
}
