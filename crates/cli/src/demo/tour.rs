//! The demo for an interactive client: the scripted model, in a temporary project and home.

use std::{fs, io};

use latigo_core::{Harness, Host};
use tempfile::TempDir;

use super::{project, script::Script, scripted::ScriptedModel};

/// The temporary folders are left out of the sandbox, so that installing really does need the approval.
const CONFIG: &str = r#"model = "script"
sandbox_mode = "workspace-write"
sandbox_workspace_write = { exclude_slash_tmp = true, exclude_tmpdir_env_var = true }
"#;

/// Its threads, rules and files are deleted when it is dropped. The user's own are never read.
pub(crate) struct Tour {
    pub(crate) harness: Harness,
    _folder: TempDir,
}

impl Tour {
    pub(crate) fn new(host: Host) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("latigo-demo-").tempdir()?;
        let root = folder.path().canonicalize()?;
        let [home, project, installed] = ["home", "calendar", "installed"].map(|name| root.join(name));
        [&home, &project, &installed].into_iter().try_for_each(fs::create_dir)?;
        project::write(&project)?;
        let host = Host { home, cwd: project.clone(), ..host };
        fs::write(host.config_file(), CONFIG)?;
        let harness = Harness::builder(host).provider(ScriptedModel { script: Script::Tour, project }).build();
        Ok(Self { harness, _folder: folder })
    }
}
