//! Where commands run: a folder, an environment and a confinement, all from the user's policy.

use std::{
    env,
    ffi::{OsStr, OsString},
    net::Ipv4Addr,
    path::{Path, PathBuf},
    sync::Arc,
};

use latigo_config::{Host, Keys, Variables};
use latigo_protocol::{Permissions, SandboxPolicy, SettingsOverrides};
use latigo_proxy::{Allowlist, Dialer};
use latigo_sandbox::{Child, Command, Confinement, Sandbox, SandboxError, Stdio, Wishes};
use latigo_store::Settings;
use latigo_tools::files;

use crate::{Error, Harness, ThreadOptions, folders, network, settings::Chosen};

/// Nobody is there to page through output or to type a password.
const UNATTENDED: [(&str, &str); 4] =
    [("PAGER", "cat"), ("GIT_PAGER", "cat"), ("GIT_TERMINAL_PROMPT", "0"), ("NO_COLOR", "1")];

/// These tools refuse to work when their usual cache, in the user's home, is read-only.
const BUILD_CACHES: [&str; 5] = ["CCACHE_DIR", "GOCACHE", "SCCACHE_DIR", "UV_CACHE_DIR", "ZIG_GLOBAL_CACHE_DIR"];

#[derive(Debug)]
pub struct Workspace {
    pub cwd: PathBuf,
    pub policy: SandboxPolicy,
    /// `None` under a policy that adds no sandbox.
    pub confinement: Option<Arc<Confinement>>,
    variables: Variables,
    /// Set if confined commands reach the network through the proxy.
    dialer: Option<Arc<Dialer>>,
}

impl Harness {
    /// The workspace that a thread started with `options` would have, or would have under `policy`.
    pub fn workspace(&self, options: &ThreadOptions, policy: Option<SandboxPolicy>) -> Result<Workspace, Error> {
        let changes = SettingsOverrides { sandbox_policy: policy, ..SettingsOverrides::default() };
        let chosen = Chosen::resolve(self.host(), None, options)?.with(self.host(), changes)?;
        let keys = chosen.config(self.host())?.keys;
        network::expect_enforceable(&chosen.settings.sandbox_policy, &keys)?;
        Ok(Workspace::new(self, &chosen.settings, &keys, &[]))
    }
}

impl Workspace {
    /// `grants` are rights on top of the policy.
    pub(crate) fn new(harness: &Harness, settings: &Settings, keys: &Keys, grants: &[Permissions]) -> Self {
        let (host, helpers) = (harness.host(), harness.helper_folder());
        let mut variables = keys.command_variables(host);
        if let Some(helpers) = helpers {
            let path =
                variables.get(OsStr::new("PATH")).map_or(OsStr::new("/usr/local/bin:/usr/bin:/bin"), |path| path);
            let extended = env::join_paths(env::split_paths(path).chain([helpers.into()]));
            variables.extend(extended.map(|path| ("PATH".into(), path)));
        }
        let policy = settings.policy_in_force();
        let mut dialer = network::dialer(harness, keys);
        let confinement = wishes(host, &settings.cwd, &policy, keys).map(|mut wishes| {
            wishes.network &= dialer.is_none();
            wishes.readable.extend(helpers.map(Into::into).into_iter().chain(host.patch_program.clone()));
            if let SandboxPolicy::WorkspaceWrite(_) = policy
                && let Ok(cache) = folders::build_cache(host, &settings.cwd)
            {
                let unset = |name: &&str| host.variable(name).is_none();
                let npm = (wishes.network || dialer.is_some()).then_some("npm_config_cache");
                for name in BUILD_CACHES.into_iter().chain(npm).filter(unset) {
                    variables.entry(name.into()).or_insert(cache.join(name.to_lowercase()).into());
                }
                wishes.temporary.push(cache);
            }
            for grant in grants {
                wishes.writable.extend(grant.file_system.write.iter().cloned());
                wishes.readable.extend(grant.file_system.read.iter().cloned());
                wishes.network |= grant.network.enabled;
            }
            Arc::new(Confinement::new(wishes))
        });
        // The user may have granted the whole network.
        dialer.take_if(|_| confinement.as_ref().is_none_or(|confinement| confinement.has_network()));
        Self { cwd: settings.cwd.clone(), policy, confinement, variables, dialer }
    }

    /// The hosts that confined commands can reach, if the network is neither off nor open.
    pub fn allowlist(&self) -> Option<&Allowlist> {
        self.dialer.as_ref().map(|dialer| &dialer.allowlist)
    }

    /// Starts `command` under the policy, outside any thread. Nobody is asked about a host that the allowlist lacks, and
    /// a sandbox keeps the list of the first workspace that used it.
    pub async fn spawn(&self, sandbox: &Sandbox, mut command: Command) -> Result<Child, SandboxError> {
        if let Some(dialer) = self.dialer.clone() {
            network::route(&mut command, sandbox, Ipv4Addr::LOCALHOST, dialer).await?;
        }
        sandbox.spawn(command, self.confinement.clone()).await
    }

    /// A command to run here.
    pub fn command(&self, argv: impl IntoIterator<Item = impl Into<OsString>>, stdio: Stdio) -> Command {
        Command {
            argv: argv.into_iter().map(Into::into).collect(),
            cwd: self.cwd.clone(),
            variables: self.variables.clone(),
            stdio,
        }
    }

    /// A command that a model will read the output of.
    pub(crate) fn unattended(&self, argv: &[String], cwd: &Path, stdio: Stdio) -> Command {
        let mut command = Command { cwd: cwd.into(), ..self.command(argv, stdio) };
        command.variables.extend(UNATTENDED.map(|(name, value)| (name.into(), value.into())));
        command.variables.insert("PWD".into(), cwd.into());
        command.variables.insert("TERM".into(), "dumb".into());
        command
    }

    /// Models write bash, and approvals are judged by its grammar, so the user's own shell is not used.
    pub(crate) fn shell(&self) -> String {
        let on_path = self.variables.get(OsStr::new("PATH")).into_iter().flat_map(env::split_paths);
        let on_path = on_path.filter(|folder| folder.is_absolute() && !folder.starts_with(&self.cwd));
        let bash =
            ["/bin".into()].into_iter().chain(on_path).map(|folder| folder.join("bash")).find(|path| path.is_file());
        bash.map_or_else(|| "/bin/sh".into(), |path| path.to_string_lossy().into())
    }

    pub(crate) fn search_path(&self) -> Option<&str> {
        self.variables.get(OsStr::new("PATH"))?.to_str()
    }
}

/// A repository could link one of its files to a private key, to have that sent to the model.
pub(crate) fn check_readable(harness: &Harness, cwd: &Path, keys: &Keys, path: &Path) -> Result<(), String> {
    let rules =
        wishes(harness.host(), cwd, &SandboxPolicy::READ_ONLY, keys).map(|wishes| Confinement::new(wishes).rules());
    files::resolve(path, rules.as_ref()).map(drop).map_err(|error| format!("{} is ignored: {error}", path.display()))
}

fn wishes(host: &Host, cwd: &Path, policy: &SandboxPolicy, keys: &Keys) -> Option<Wishes> {
    let expand = |paths: &[PathBuf]| paths.iter().map(|path| host.expand(path, cwd)).collect::<Vec<_>>();
    let skills = [host.home.join("skills"), host.expand(Path::new("~/.codex/skills"), &host.home)];
    let mut wishes = Wishes {
        workspace: cwd.into(),
        user_home: host.user_home().map(Into::into),
        hidden: [vec![host.home.clone()], host.secrets.clone(), expand(&keys.sandbox.deny_read)].concat(),
        readable: [skills.into(), expand(&keys.sandbox.allow_read)].concat(),
        network: policy.has_network(),
        allow_commit: keys.sandbox.allow_commit,
        ..Wishes::default()
    };
    match policy {
        SandboxPolicy::DangerFullAccess | SandboxPolicy::ExternalSandbox { .. } => return None,
        SandboxPolicy::ReadOnly { .. } => {}
        SandboxPolicy::WorkspaceWrite(workspace) => {
            wishes.writable = [cwd.into()].into_iter().chain(workspace.writable_roots.iter().cloned()).collect();
            let from_variable =
                host.variable("TMPDIR").filter(|folder| folder.starts_with('/') && !workspace.exclude_tmpdir_env_var);
            wishes.temporary = from_variable
                .into_iter()
                .chain((!workspace.exclude_slash_tmp).then_some("/tmp"))
                .map(Into::into)
                .collect();
        }
    }
    Some(wishes)
}
