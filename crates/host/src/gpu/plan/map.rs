//! Picks a kernel for a map.

use super::cost::Log;
use super::matrix::{self, Mapping, columns};
use super::{Launch, Setting, direct_map, is_worth_a_search};
use crate::problem::Map;

/// One way to run a map.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(not(feature = "tuning"), allow(dead_code, unreachable_pub))]
pub enum MapMethod {
    /// The direct map kernel.
    Direct(direct_map::Recipe),
    /// The map kernel, after cutting long rows if the flag says so.
    Matrix(matrix::Recipe, bool),
    /// The columns kernel.
    Columns(columns::Recipe),
}

impl Launch {
    /// Plans a map by the cheapest method, unless one launch cannot do it. It is `in_place` if its
    /// source is its destination.
    pub(crate) fn of_map(map: &Map, setting: Setting, in_place: bool) -> Option<Self> {
        let mapping = Mapping::new(map, setting, in_place);
        let (cut, whole) = (mapping.with_rows(), mapping.into_words(setting));
        let direct = direct_map::plan(&whole);
        if direct
            .as_ref()
            .is_some_and(|it| !is_worth_a_search(&whole, it.cost.total))
        {
            return direct;
        }
        let cut = cut.map(|it| it.into_words(setting));
        let matrices = cut.iter().chain([&whole]);
        let matrices = matrices.map(|words| matrix::plan_by(words, matrix::choose(words)?.0, None));
        let ways = [direct, columns::plan(&whole)].into_iter().chain(matrices);
        ways.flatten()
            .min_by(|a, b| a.cost.total.total_cmp(&b.cost.total))
    }

    /// Plans it by a given method, if that can do it.
    #[cfg_attr(not(feature = "tuning"), allow(dead_code))]
    pub(crate) fn of_map_by(
        map: &Map,
        setting: Setting,
        method: MapMethod,
        log: Log,
    ) -> Option<Self> {
        let mapping = Mapping::new(map, setting, false);
        let words = &match method {
            MapMethod::Matrix(_, true) => mapping.with_rows()?,
            _ => mapping,
        }
        .into_words(setting);
        match method {
            MapMethod::Direct(recipe) => direct_map::plan_by(words, recipe, log),
            MapMethod::Matrix(recipe, _) => matrix::plan_by(words, recipe, log),
            MapMethod::Columns(recipe) => columns::plan_by(words, recipe, log),
        }
    }
}
