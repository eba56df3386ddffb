//! A throwaway user, home and repository, with a scripted model configured.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Client, Model, Run};

pub const API_KEY: &str = "sk-scripted-0123456789";

pub struct World {
    pub program: PathBuf,
    pub model: Model,
    /// Holds the next three, and is not writable from the sandbox.
    pub root: PathBuf,
    /// `$HOME`.
    pub user: PathBuf,
    /// `$LATIGO_HOME`.
    pub home: PathBuf,
    /// The workspace.
    pub cwd: PathBuf,
    /// The whole environment of the program.
    pub variables: BTreeMap<&'static str, OsString>,
    _folder: TempDir,
}

impl World {
    pub fn new(program: impl Into<PathBuf>) -> Self {
        let folder = tempfile::Builder::new().prefix("latigo-test-").tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let [user, home, cwd, temp] = ["user", "home", "work", "temp"].map(|name| root.join(name));
        let git = ["objects", "refs", "hooks"].map(|name| cwd.join(".git").join(name));
        [&user, &home, &temp].into_iter().chain(&git).for_each(|folder| fs::create_dir_all(folder).unwrap());
        let variables = [
            ("PATH", env::var_os("PATH").unwrap_or_default()),
            ("HOME", user.clone().into()),
            ("LATIGO_HOME", home.clone().into()),
            ("TMPDIR", temp.into()),
            ("LANG", "C.UTF-8".into()),
            ("SCRIPTED_API_KEY", API_KEY.into()),
        ];
        let world = Self {
            program: program.into(),
            model: Model::start(),
            root,
            user,
            home,
            cwd,
            variables: variables.into(),
            _folder: folder,
        };
        world.write(".git/HEAD", "ref: refs/heads/main\n");
        world.configure("");
        world
    }

    /// Writes `config.toml`: the scripted provider in dotted keys, and then `more`.
    pub fn configure(&self, more: &str) {
        let text = format!(
            r#"model = "gpt-5.5"
model_provider = "scripted"
model_providers.scripted.base_url = "{}"
model_providers.scripted.env_key = "SCRIPTED_API_KEY"
sandbox_workspace_write.exclude_slash_tmp = true
{more}
"#,
            self.model.url()
        );
        self.write(self.home.join("config.toml"), text);
    }

    /// A relative path starts at the workspace, here and below.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.cwd.join(path)
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    /// Any program, in this world's workspace and environment.
    pub fn other_command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.cwd).env_clear().envs(&self.variables);
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.other_command(&self.program);
        command.args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        Run::of(&mut self.command(arguments), "")
    }

    /// An app server that has been initialised.
    pub fn connect(&self) -> Client {
        Client::spawn(self.command(&["app-server"])).initialized(json!(null))
    }

    /// Runs the model's script as one turn of a new thread, declining every approval. Returns the client and the thread.
    pub fn play(&self, thread_params: Value) -> (Client, String) {
        let mut client = self.connect();
        let thread = client.thread(thread_params);
        client.turn(&thread, "do the work");
        (client, thread)
    }
}
