//! `fs/watch`: telling the client when a file, or the entries of a folder, change.

use std::{
    collections::HashMap,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use latigo_core::sandbox::real_path;
use latigo_protocol::*;
use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;

use super::{Call, Serve, Served, invalid};
use crate::outbox::Outbox;

/// A client's watches share one watcher, since each takes a thread and Linux allows a user only 128 by default.
#[derive(Default)]
pub(crate) struct Watches {
    watcher: Mutex<Option<RecommendedWatcher>>,
    /// The watcher's thread takes this lock, so it must not be held during a call to the watcher.
    by_id: Arc<Mutex<HashMap<String, Watch>>>,
}

struct Watch {
    asked: PathBuf,
    real: PathBuf,
    /// Editors save by replacing a file, which a watch on the file itself would not survive.
    folder: PathBuf,
}

impl Watches {
    fn watch(&self, folder: &Path, outbox: &Arc<Outbox>) -> notify::Result<()> {
        let mut slot = self.watcher.lock();
        let watcher = match &mut *slot {
            Some(watcher) => watcher,
            None => slot.insert(self.start(Arc::clone(outbox))?),
        };
        watcher.watch(folder, RecursiveMode::NonRecursive)
    }

    fn start(&self, outbox: Arc<Outbox>) -> notify::Result<RecommendedWatcher> {
        let watches = Arc::clone(&self.by_id);
        notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            let Some(event) = event.ok().filter(|event| !event.kind.is_access()) else { return };
            for (id, watch) in watches.lock().iter() {
                let changed_paths = Vec::from_iter(event.paths.iter().filter_map(|path| watch.as_asked(path)));
                if !changed_paths.is_empty() {
                    let changed = FsChangedNotification { watch_id: id.clone(), changed_paths };
                    outbox.notify(ServerNotification::FsChanged(changed));
                }
            }
        })
    }

    fn remove(&self, id: &str) {
        let Some(Watch { folder, .. }) = self.by_id.lock().remove(id) else { return };
        let is_shared = self.by_id.lock().values().any(|other| other.folder == folder);
        if !is_shared && let Some(watcher) = &mut *self.watcher.lock() {
            watcher.unwatch(&folder).ok();
        }
    }
}

impl Watch {
    /// `path` as the client would name it, if this watch covers it.
    fn as_asked(&self, path: &Path) -> Option<PathBuf> {
        let rest = path.strip_prefix(&self.real).ok().filter(|rest| rest.components().count() <= 1)?;
        Some(self.asked.join(rest).components().collect())
    }
}

impl Serve for FsWatchParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        let watches = &call.connection.watches;
        if watches.by_id.lock().contains_key(&self.watch_id) {
            return Err(invalid(format_args!("the watch id {:?} is in use", self.watch_id)));
        }
        let (asked, real) = (self.path.to_path_buf(), real_path(&self.path)?);
        let folder = real.parent().filter(|_| !real.is_dir()).unwrap_or(&real).to_owned();
        watches.watch(&folder, &call.connection.outbox).map_err(io::Error::other)?;
        watches.by_id.lock().insert(self.watch_id, Watch { asked: asked.clone(), real, folder });
        Ok(FsWatchResponse { path: asked })
    }
}

impl Serve for FsUnwatchParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        call.connection.watches.remove(&self.watch_id);
        Ok(Empty {})
    }
}
