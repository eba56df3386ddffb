//! `fs/watch`: telling the client when a file, or the entries of a folder, change.

use std::{collections::HashMap, io, sync::Arc};

use latigo_core::sandbox::real_path;
use latigo_protocol::*;
use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;

use super::{Call, Serve, Served, invalid};

#[derive(Default)]
pub(crate) struct Watches(Mutex<HashMap<String, RecommendedWatcher>>);

impl Serve for FsWatchParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        let (outbox, watch_id, watches) =
            (Arc::clone(&call.connection.outbox), self.watch_id.clone(), &call.connection.watches);
        if watches.0.lock().contains_key(&watch_id) {
            return Err(invalid(format_args!("the watch id {watch_id:?} is in use")));
        }
        let (asked, real) = (self.path.to_path_buf(), real_path(&self.path)?);
        // Editors save by replacing a file, which a watch on the file itself would not survive.
        let folder = real.parent().filter(|_| !real.is_dir()).unwrap_or(&real).to_owned();
        let report = move |event: notify::Result<notify::Event>| {
            let paths = event.into_iter().filter(|event| !event.kind.is_access()).flat_map(|event| event.paths);
            let as_asked =
                paths.filter_map(|path| Some(asked.join(path.strip_prefix(&real).ok()?).components().collect()));
            let changed_paths: Vec<_> = as_asked.collect();
            if !changed_paths.is_empty() {
                outbox.notify(ServerNotification::FsChanged(FsChangedNotification {
                    watch_id: watch_id.clone(),
                    changed_paths,
                }));
            }
        };
        let mut watcher = notify::recommended_watcher(report).map_err(io::Error::other)?;
        watcher.watch(&folder, RecursiveMode::NonRecursive).map_err(io::Error::other)?;
        watches.0.lock().insert(self.watch_id, watcher);
        Ok(FsWatchResponse { path: self.path.to_path_buf() })
    }
}

impl Serve for FsUnwatchParams {
    async fn serve(self, call: &mut Call) -> Served<Self> {
        call.connection.watches.0.lock().remove(&self.watch_id);
        Ok(Empty {})
    }
}
