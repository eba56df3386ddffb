//! What the allowlist's proxy adds to a command, to a request and to a download. The client is `curl`, which keeps
//! its connection, while the proxy makes a new one to the server for each plain request.

use latigo_testkit::{Site, Wire};

use super::{Figures, Stage, figures, median};

const MIB: usize = 1 << 20;

pub(super) fn proxy(stage: &Stage) -> Figures {
    let site = Site::start(|visit| (200, vec![0; if visit.path.starts_with("/large") { 16 * MIB } else { 100 }]));
    let (port, requests, downloads) = (site.port(), stage.size(200), stage.size(16));
    // The time of each transfer as curl saw it, in milliseconds.
    let transfers = |flags: &[&str], host: &str, path: &str, count: usize| -> Vec<f64> {
        let url = format!("http://{host}:{port}/{path}[1-{count}]");
        let curl = ["sandbox", "--full-auto", "curl", "-sf", "-o", "/dev/null", "-w", "%{time_total}\n", &url];
        let times = stage.run(&[&curl, flags].concat()).ok();
        assert_eq!(times.lines().count(), count);
        times.lines().map(|seconds| seconds.parse::<f64>().unwrap() * 1000.0).collect()
    };
    let request = |host| median(transfers(&[], host, "small", requests));
    let gibibyte = |flags, host| median(transfers(flags, host, "large", downloads)) * 64.0;

    stage.set_up(Wire::Responses, "sandbox_workspace_write.network_access = true");
    let direct = (request("127.0.0.1"), gibibyte(&[], "127.0.0.1"));
    let list =
        "sandbox.allowed_domains = ['bench.test:*', '127.0.0.1:*']\nsandbox.hosts = { 'bench.test' = '127.0.0.1' }";
    stage.set_up(Wire::Responses, list);
    let (mut server, thread) = stage.warm_thread();
    let command = stage.per_command(Wire::Responses, stage.size(30), || server.turn(&thread, "work"));
    figures([
        ("A sandboxed command under an allowlist, of 30, ms", command),
        ("A request with the network open, of 200, ms", direct.0),
        ("A request through the proxy, of 200, ms", request("bench.test")),
        ("A GiB with the network open, ms", direct.1),
        ("A GiB through the proxy as HTTP, ms", gibibyte(&[], "bench.test")),
        ("A GiB through the proxy in a tunnel, ms", gibibyte(&["--proxytunnel"], "bench.test")),
    ])
}
