//! The network allowlist: a command keeps its private network, and gets a proxy in it.

mod sentry;

use std::{
    net::{Ipv4Addr, SocketAddrV4},
    sync::Arc,
};

use latigo_config::{ConfigError, Keys};
use latigo_protocol::SandboxPolicy;
use latigo_proxy::{Dialer, Gatekeeper, Upstream};
use latigo_sandbox::{Command, Level, Sandbox, SandboxError};
use latigo_store::Settings;

pub(crate) use self::sentry::{Knock, Sentry};
use crate::{Harness, Thread, tools};

const PROXY_VARIABLES: [&str; 3] = ["http_proxy", "https_proxy", "all_proxy"];
/// These stay the sandbox's own, so that a command can still talk to a server that another has started.
const OWN_HOSTS: &str = "localhost,127.0.0.1,::1,0.0.0.0";

/// A list that could be ignored would be worse than none, so it is refused where nothing holds a command to it.
pub(crate) fn expect_enforceable(policy: &SandboxPolicy, keys: &Keys) -> Result<(), ConfigError> {
    if keys.sandbox.allowlist().is_none() {
        return Ok(());
    }
    let (place, cure) = if let SandboxPolicy::DangerFullAccess | SandboxPolicy::ExternalSandbox { .. } = policy {
        let cure = "choose read-only or workspace-write, or lift the list with sandbox.allowed_domains=false and \
                    sandbox.extra_domains=[]";
        (format!("under {policy}"), cure)
    } else {
        // With no level to be had, no confined command runs at all.
        let Some(level) = Level::detect().ok().filter(|level| !level.has_private_network()) else { return Ok(()) };
        (
            format!("at the sandbox level `{level}`"),
            "it needs Linux with user namespaces, so allow those or remove the list",
        )
    };
    Err(ConfigError::Unenforceable { setting: format!("a network allowlist {place}"), cure })
}

impl Thread {
    /// Brings the thread's sentry into line with the settings that a turn is taking up.
    pub(crate) fn follow_allowlist(&self, settings: &Settings, keys: &Keys) -> Result<(), ConfigError> {
        let (dialer, slot) = (dialer(self.harness(), keys), &self.session().sentry);
        if dialer.is_some() || slot.get().is_some() {
            let sentry = slot.get_or_init(|| Arc::new(Sentry::new(self)));
            sentry.follow(dialer, tools::may_ask_about_hosts(settings.approval_policy));
        }
        expect_enforceable(&settings.sandbox_policy, keys)
    }
}

/// `None` if `keys` have no allowlist.
pub(crate) fn dialer(harness: &Harness, keys: &Keys) -> Option<Arc<Dialer>> {
    let allowlist = keys.sandbox.allowlist()?;
    let ((http, except), (https, _)) = (harness.host().proxy(false), harness.host().proxy(true));
    Some(Arc::new(Dialer {
        allowlist,
        hosts: keys.sandbox.hosts.clone(),
        resolver: Arc::clone(&harness.0.resolver),
        upstream: Upstream {
            http: http.map(Into::into),
            https: https.map(Into::into),
            except,
            trust_lookups: keys.sandbox.trust_upstream_lookups,
        },
    }))
}

/// Points `command` at the sandbox's proxy, which starts with `gatekeeper` if it is not running. The proxy answers at
/// every loopback address, and `door` is the one that this command is told.
pub(crate) async fn route(
    command: &mut Command,
    sandbox: &Sandbox,
    door: Ipv4Addr,
    gatekeeper: Arc<dyn Gatekeeper>,
) -> Result<(), SandboxError> {
    let port = sandbox.open_port(Box::new(|listener| Box::pin(latigo_proxy::serve(listener, gatekeeper)))).await?;
    let url = format!("http://{}", SocketAddrV4::new(door, port));
    // No other proxy can be reached, and its address may hold a password.
    command.variables.retain(|name, _| !name.as_encoded_bytes().to_ascii_lowercase().ends_with(b"_proxy"));
    for (name, value) in PROXY_VARIABLES.map(|name| (name, url.as_str())).into_iter().chain([("no_proxy", OWN_HOSTS)]) {
        command.variables.extend([name.into(), name.to_uppercase()].map(|name: String| (name.into(), value.into())));
    }
    command.variables.insert("NODE_USE_ENV_PROXY".into(), "1".into());
    Ok(())
}
