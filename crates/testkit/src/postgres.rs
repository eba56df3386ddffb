//! A private PostgreSQL cluster in a temporary folder, on loopback.

use std::{
    env,
    fs::{self, File, Permissions},
    net::TcpListener,
    os::unix::{
        fs::{PermissionsExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Child, Command},
};

use tempfile::TempDir;

use crate::{Run, has, signal, wait_until};

pub const DATABASE_PASSWORD: &str = "opensesame-0123456789";
/// PostgreSQL refuses to run as root, which then runs it as `nobody`.
const NOBODY: u32 = 65534;

/// Dropping this stops the server.
pub struct Postgres {
    programs: PathBuf,
    folder: TempDir,
    port: u16,
    server: Option<Child>,
}

impl Postgres {
    /// `settings` are lines of `postgresql.conf`. `None`, with a note, if this machine has no PostgreSQL.
    pub fn start(settings: &str) -> Option<Self> {
        let programs = programs();
        has("PostgreSQL", programs.is_some());
        let folder = tempfile::Builder::new().prefix("latigo-postgres-").tempdir().unwrap();
        let mut cluster = Self { programs: programs?, folder, port: free_port(), server: None };
        hand_over(cluster.folder.path());
        cluster.write("password", DATABASE_PASSWORD);
        let mut initdb = cluster.command("initdb");
        initdb.args(["--no-sync", "--auth=scram-sha-256", "--pwfile=password", "--encoding=UTF8", "--locale=C"]);
        Run::of(initdb.args(["--username=latigo", "data"]), "").ok();
        cluster.configure(&format!("fsync = off\nshared_buffers = 32MB\n{settings}"));
        while !cluster.try_to_start() {
            assert!(cluster.log().contains("already in use"), "PostgreSQL did not start: {}", cluster.log());
            cluster.port = free_port();
        }
        Some(cluster)
    }

    /// It has no password in it.
    pub fn url(&self) -> String {
        format!("postgres://latigo@127.0.0.1:{}/postgres", self.port)
    }

    /// The rows that `statement` gives, a line each, with `|` between the columns.
    #[track_caller]
    pub fn sql(&self, statement: &str) -> String {
        self.psql(statement).ok().trim().into()
    }

    /// Ends the server as a crash would.
    pub fn stop(&mut self) {
        if let Some(mut server) = self.server.take() {
            signal(&server, "QUIT");
            server.wait().unwrap();
        }
    }

    pub fn restart(&mut self) {
        self.stop();
        // Some outgoing connection may have been given the port meanwhile.
        wait_until("PostgreSQL starts again", || self.try_to_start());
    }

    /// Restarts it with a certificate for 127.0.0.1, and gives the file of the authority that signed that.
    pub fn serve_tls(&mut self) -> PathBuf {
        let openssl = |arguments: &str| {
            let mut command = Command::new("openssl");
            command.args("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes".split(' '));
            Run::of(command.args(arguments.split(' ')).current_dir(self.folder.path()), "").ok()
        };
        openssl("-subj /CN=authority -keyout authority.key -out authority.pem");
        openssl(
            "-subj /CN=server -CA authority.pem -CAkey authority.key -keyout data/server.key -out data/server.crt \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE",
        );
        ["data/server.key", "data/server.crt"].iter().for_each(|name| hand_over(&self.folder.path().join(name)));
        self.configure("ssl = on");
        self.write("data/pg_hba.conf", "hostssl all all 127.0.0.1/32 scram-sha-256");
        self.restart();
        self.folder.path().join("authority.pem")
    }

    /// The processor time of the server and of those of its processes that have ended, in seconds. Linux only.
    pub fn cpu_seconds(&self) -> f64 {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.server.as_ref().unwrap().id())).unwrap();
        let ticks = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(4);
        ticks.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / rustix::param::clock_ticks_per_second() as f64
    }

    fn configure(&self, settings: &str) {
        let earlier = fs::read_to_string(self.folder.path().join("data/postgresql.conf")).unwrap();
        self.write("data/postgresql.conf", &format!("{earlier}\n{settings}\n"));
    }

    fn try_to_start(&mut self) -> bool {
        let mut command = self.command("postgres");
        command.args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-p", &self.port.to_string()]);
        let mut server = command.stderr(File::create(self.folder.path().join("log")).unwrap()).spawn().unwrap();
        let is_ready = || self.log().contains("ready to accept connections");
        wait_until("PostgreSQL is ready", || is_ready() || server.try_wait().unwrap().is_some());
        self.server = server.try_wait().unwrap().is_none().then_some(server);
        self.server.is_some()
    }

    fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.path().join("log")).unwrap()).into()
    }

    fn psql(&self, statement: &str) -> Run {
        let mut psql = self.command("psql");
        Run::of(psql.args(["-XqAt", "-c", statement, &self.url()]).env("PGPASSWORD", DATABASE_PASSWORD), "")
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        fs::write(&path, text).unwrap();
        hand_over(&path);
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command.current_dir(self.folder.path()).env_clear().env("LC_ALL", "C");
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Makes a path the server's alone.
fn hand_over(path: &Path) {
    fs::set_permissions(path, Permissions::from_mode(if path.is_dir() { 0o700 } else { 0o600 })).unwrap();
    if rustix::process::geteuid().is_root() {
        chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
}

/// Debian keeps the server's programs off the `PATH`.
fn programs() -> Option<PathBuf> {
    let debians =
        fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten().map(|entry| entry.path().join("bin"));
    let path = env::var_os("PATH").unwrap_or_default();
    let has_all = |folder: &PathBuf| ["initdb", "postgres", "psql"].iter().all(|name| folder.join(name).is_file());
    debians.chain(env::split_paths(&path)).find(has_all)
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
