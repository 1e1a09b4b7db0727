//! The launches of the layouts that were seen lately.

use std::sync::{Arc, LazyLock};

use quick_cache::{Equivalent, sync::Cache};

use crate::Result;
use crate::gpu::plan::{Launch, Setting};
use crate::problem::{Canonical, Key, Map};

/// Each is under 2 KiB.
const KEPT: usize = 1024;

#[derive(Hash)]
struct Query<'a>(&'a Canonical, Setting);

impl Equivalent<(Key, Setting)> for Query<'_> {
    fn equivalent(&self, (key, setting): &(Key, Setting)) -> bool {
        self.1 == *setting && key.is(self.0)
    }
}

/// The launch for `copy` in this setting, planned unless it is kept.
pub(crate) fn find(copy: &Canonical, setting: Setting) -> Result<Arc<Launch>> {
    static CACHE: LazyLock<Cache<(Key, Setting), Arc<Launch>>> = LazyLock::new(|| Cache::new(KEPT));
    if let Some(launch) = CACHE.get(&Query(copy, setting)) {
        return Ok(launch);
    }
    let launch = Arc::new(Launch::new(copy, setting)?);
    CACHE.insert((copy.to_key(), setting), launch.clone());
    Ok(launch)
}

/// The same for a map, unless one launch cannot do it.
pub(crate) fn find_map(map: &Map, setting: Setting, in_place: bool) -> Option<Arc<Launch>> {
    type Maps = Cache<(Map, Setting, bool), Option<Arc<Launch>>>;
    static CACHE: LazyLock<Maps> = LazyLock::new(|| Cache::new(KEPT));
    let key = (map.clone(), setting, in_place);
    CACHE.get(&key).unwrap_or_else(|| {
        let launch = Launch::of_map(map, setting, in_place).map(Arc::new);
        CACHE.insert(key, launch.clone());
        launch
    })
}
