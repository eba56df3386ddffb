//! What joins the loop: hooks, skills, MCP servers, a client's tools, sub-agents, goals and reviews.

use latigo_testkit::{McpServer, Reply, Run, Wire, call, json, mcp_tool, render, say};

use super::{Figures, Stage, figures, milliseconds, stage::prose, typical};

pub(super) fn hooks(stage: &Stage) -> Figures {
    stage
        .set_up(Wire::Responses, "hooks.PreToolUse = [{ matcher = 'Bash', hooks = [{ command = 'echo >> hooked' }] }]");
    let ((mut server, thread), count) = (stage.warm_thread(), stage.size(30));
    let time = stage.per_command(Wire::Responses, count, || server.turn(&thread, "work"));
    assert_eq!(stage.read("hooked").len(), count);
    figures([("A sandboxed command behind a hook, of 30, ms", time)])
}

pub(super) fn skills(stage: &Stage) -> Figures {
    let count = stage.size(20);
    for index in 0..count {
        let text = format!("---\nname: skill-{index}\ndescription: {}\n---\n{}", prose(30, index), prose(800, index));
        stage.write(format!(".agents/skills/skill-{index}/SKILL.md"), text);
    }
    let (mut server, thread) = stage.warm_thread();
    assert_eq!(server.call("skills/list", json!({}))["data"][0]["skills"].as_array().unwrap().len(), count);
    figures([("A turn of text with 20 skills, ms", typical(30, || server.turn(&thread, "hello")))])
}

pub(super) fn mcp_client(stage: &Stage) -> Figures {
    let (peer, count) =
        (McpServer::start((0..stage.size(20)).map(|index| mcp_tool(&format!("tool{index}")))), stage.size(30));
    stage.set_up(Wire::Responses, &format!("[mcp_servers.s]\n{}required = true", peer.stdio_keys("")));
    let (mut server, thread) = stage.warm_thread();
    let time =
        stage.per_step(count, |index| call("mcp__s__tool0", json!({ "n": index })), || server.turn(&thread, "work"));
    assert_eq!(peer.received("tools/call").len(), count);
    figures([("A call to an MCP server with 20 tools, of 30, ms", time)])
}

pub(super) fn client_tools(stage: &Stage) -> Figures {
    let (mut server, count) = (stage.warm_thread().0, stage.size(30));
    let tools: Vec<_> = (0..stage.size(10))
        .map(|index| json!({ "name": format!("tool{index}"), "description": prose(30, index) }))
        .collect();
    let thread = server.call("thread/start", json!({ "dynamicTools": tools }))["thread"]["id"].take();
    let turn = || {
        server.begin(thread.as_str().unwrap(), "work");
        for _ in 0..count {
            let id = server.next(&["item/tool/call"])["id"].take();
            server.send(json!({ "id": id, "result": { "success": true } }));
        }
        server.ending("completed");
    };
    figures([(
        "A call to one of a client's 10 tools, of 30, ms",
        stage.per_step(count, |_| call("tool0", json!({})), turn),
    )])
}

pub(super) fn sub_agents(stage: &Stage) -> Figures {
    let count = stage.size(6);
    stage.set_up(Wire::Responses, &format!("agents.max_threads = {count}"));
    let (mut server, thread) = stage.warm_thread();
    let spawns: Vec<_> = (0..count).map(|index| call("spawn_agent", json!({ "message": prose(40, index) }))).collect();
    stage.model.then(Reply::Events(render(&spawns, Some(100))));
    let time = milliseconds(|| server.turn(&thread, "delegate"));
    assert_eq!(server.call("thread/loaded/list", json!({}))["data"].as_array().unwrap().len(), count + 1);
    figures([("A sub-agent from its spawn to its answer, of 6, ms", time / count as f64)])
}

pub(super) fn goal(stage: &Stage) -> Figures {
    let (mut server, thread) = stage.warm_thread();
    let turn = || {
        server.post("thread/goal/set", json!({ "threadId": thread, "objective": "work", "tokenBudget": 1_000_000 }));
        server.ending("completed");
    };
    figures([("A sandboxed command under a goal, of 30, ms", stage.per_command(Wire::Responses, stage.size(30), turn))])
}

pub(super) fn review(stage: &Stage) -> Figures {
    Run::of(stage.other_command("git").arg("init"), "").ok();
    let finding = |index| {
        stage.write(format!("file{index}.rs"), prose(500, index));
        let place = json!({ "absolute_file_path": stage.path(format!("file{index}.rs")), "line_range": { "start": 1, "end": 1 } });
        json!({ "title": prose(6, index), "body": prose(60, index), "priority": 2, "confidence_score": 0.9, "code_location": place })
    };
    let findings: Vec<_> = (0..stage.size(10)).map(finding).collect();
    let answer =
        json!({ "findings": findings, "overall_correctness": "patch is correct", "overall_explanation": "Fine." })
            .to_string();
    stage.model.otherwise(move |_| say(&answer).into());
    figures([("`review` with 10 findings, ms", typical(5, || stage.run(&["review", "--uncommitted"]).ok()))])
}
