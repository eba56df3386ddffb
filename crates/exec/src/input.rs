//! The prompt: from the command line, from stdin, or from both.

use std::{
    fs,
    io::{self, BufRead, IsTerminal, Read},
    iter::successors,
    process, thread,
    time::Duration,
};

use latigo_core::Prompt;
use latigo_protocol::UserInput;
use tokio::sync::oneshot;

use crate::{ExecError, args::Job};

const MAX_STDIN_BYTES: u64 = 64 << 20;
/// CI runners and process libraries often leave stdin open with nothing to say.
const SILENT_PIPE: Duration = Duration::from_secs(3);

pub(crate) async fn prompt(job: &Job) -> Result<Prompt, ExecError> {
    let is_terminal = io::stdin().is_terminal();
    let text = match job.prompt.clone() {
        None if is_terminal => return Err(ExecError::Usage("give the task as an argument, or pipe it in")),
        None => read_stdin(None).await?,
        Some(dash) if dash == "-" => read_stdin(None).await?,
        Some(task) if is_terminal => task,
        Some(task) => match read_stdin(Some(SILENT_PIPE)).await? {
            piped if piped.trim().is_empty() => task,
            piped => format!("{task}\n\n<stdin>\n{}\n</stdin>", piped.trim_end()),
        },
    };
    if text.trim().is_empty() && job.images.is_empty() {
        return Err(ExecError::Usage("the task is empty; give it as an argument, or pipe it in"));
    }
    let images = job.images.iter().cloned().map(|path| UserInput::LocalImage { path });
    let input = [UserInput::text(text)].into_iter().chain(images).collect();
    Ok(Prompt { input, ..Prompt::default() })
}

/// With `patience`, a pipe that has said nothing by then counts as empty, unless it comes from a command in a pipeline.
pub(crate) async fn read_stdin(patience: Option<Duration>) -> Result<String, ExecError> {
    let (spoke, first_byte) = oneshot::channel::<()>();
    let (done, mut all) = oneshot::channel();
    thread::Builder::new().spawn(move || {
        let mut stdin = io::stdin().lock().take(MAX_STDIN_BYTES + 1);
        let mut bytes = Vec::new();
        // White space alone says nothing.
        while let Ok(blank @ [_, ..]) = stdin.fill_buf()
            && blank.trim_ascii().is_empty()
        {
            let length = blank.len();
            bytes.extend(blank);
            stdin.consume(length);
        }
        drop(spoke);
        done.send(stdin.read_to_end(&mut bytes).map(|_| bytes))
    })?;
    if tokio::time::timeout(patience.unwrap_or(Duration::MAX), first_byte).await.is_err() && !is_in_a_pipeline() {
        eprintln!("Nothing came on stdin, so it is left out. Pass `-` as the task to wait for it.");
        return Ok(String::new());
    }
    let read = match tokio::time::timeout(patience.unwrap_or(Duration::MAX), &mut all).await {
        Ok(read) => read,
        Err(_) => {
            eprintln!("Waiting for the rest of stdin.");
            all.await
        }
    };
    let bytes = read.map_err(io::Error::other)??;
    if bytes.len() as u64 > MAX_STDIN_BYTES {
        return Err(ExecError::Usage("stdin may hold at most 64 MiB"));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into())
}

/// Whether stdin is another command's output, as in `make | tail | latigo exec`, which is meant to be read however late
/// it comes. A shell lets go of such a pipe, whereas a parent that has merely left stdin open holds one end of it.
/// Only Linux tells.
fn is_in_a_pipeline() -> bool {
    let file_at = |process: u32| fs::read_link(format!("/proc/{process}/fd/0")).ok();
    let Some(pipe) = file_at(process::id()).filter(|file| file.to_string_lossy().starts_with("pipe:")) else {
        return false;
    };
    // A wrapper such as `timeout` has only handed down its own stdin.
    let maker =
        successors(Some(process::id()), |child| parent_of(*child)).find(|id| file_at(*id).as_ref() != Some(&pipe));
    let Some(Ok(descriptors)) = maker.map(|id| fs::read_dir(format!("/proc/{id}/fd"))) else { return false };
    let held: Vec<_> = descriptors.flatten().filter_map(|descriptor| fs::read_link(descriptor.path()).ok()).collect();
    !held.is_empty() && !held.contains(&pipe)
}

fn parent_of(process: u32) -> Option<u32> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
}
