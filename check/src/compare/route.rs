//! What is known of each route, which is one direction between two hosts, and of each flow on it,
//! which is the frames to one QP.

use foldhash::fast::RandomState;
use hashbrown::HashMap;
use ibraw_packets::Timestamp;

use super::path::PathFields;
use super::seen::Seen;
use super::{Delay, Route, Side, SizeLimit};
use crate::address::Hosts;

/// The most directions that get figures of their own. The rest share one set.
pub const MAX_ROUTES: usize = 1 << 14;
/// The most QPs whose order is followed. Frames to the rest are still matched.
pub const MAX_FLOWS: usize = 1 << 18;
/// The number of the route, and of the flow, that all past the limits share.
const SHARED: u32 = 0;
/// Fewer losses than this can all be large by chance.
const LEAST_LOSSES_BY_SIZE: u64 = 3;

#[derive(Debug, Default)]
struct Flow {
    route: u32,
    /// The places and the delay of the latest pair.
    latest: Option<([u64; 2], i64)>,
    /// For each side, the furthest partner of the frames that it has let go.
    furthest: [u64; 2],
}

/// One side's frames that the other lacks, and the sizes of those that got through meanwhile.
#[derive(Clone, Copy, Debug, Default)]
struct Missing {
    count: u64,
    smallest: u32,
    /// The largest that passed between the first of them and the latest, and since the latest.
    largest_between: u32,
    largest_since: u32,
}

#[derive(Clone, Copy, Debug)]
struct Range<T> {
    least: T,
    most: T,
}

impl<T: Ord + Copy> Range<T> {
    #[inline]
    fn widen(range: &mut Option<Self>, value: T) {
        let Self { least, most } = range.unwrap_or(Self { least: value, most: value });
        *range = Some(Self { least: least.min(value), most: most.max(value) });
    }
}

#[derive(Debug)]
struct State {
    hosts: Option<Hosts>,
    matched: u64,
    altered: u64,
    reordered: u64,
    missing: [Missing; 2],
    largest_passed: u32,
    /// The path's fields that have changed in every pair.
    usual: PathFields,
    /// The delays of the pairs that were made or surveyed.
    delays: Option<Range<i64>>,
    delay_sum: i128,
    latest_delay: Option<i64>,
    /// Each side's places that have a partner.
    places: [Option<Range<u64>>; 2],
    /// The side where frames have more hops left.
    more_hops: Option<Side>,
    /// The side whose order counts as the order of arrival, once a frame was out of order.
    arrival: Option<Side>,
    furthest: [u64; 2],
}

impl State {
    fn new(hosts: Option<Hosts>) -> Self {
        Self {
            hosts,
            matched: 0,
            altered: 0,
            reordered: 0,
            missing: Default::default(),
            largest_passed: 0,
            usual: PathFields::ALL,
            delays: None,
            delay_sum: 0,
            latest_delay: None,
            places: [None; 2],
            more_hops: None,
            arrival: None,
            furthest: [0; 2],
        }
    }

    /// Returns the pair's delay, and the path's fields that differ in it.
    #[inline]
    fn learn_from(&mut self, first: &Seen, second: &Seen) -> (i64, PathFields) {
        if self.delays.is_none() {
            let hops = first.hops_left().zip(second.hops_left()).filter(|(a, b)| a != b);
            self.more_hops = hops.map(|(a, b)| if a > b { Side::First } else { Side::Second });
        }
        let (delay, changed) = (first.delay_to(second), first.path_changes(second));
        Range::widen(&mut self.delays, delay);
        self.usual = self.usual.shared_with(changed);
        (delay, changed)
    }

    fn size_limit(&self, side: Side) -> Option<SizeLimit> {
        let Missing { count, smallest, largest_between, .. } = self.missing[side as usize];
        // If nothing passed meanwhile, the link may simply have been down.
        let largest_passed =
            if largest_between > 0 { largest_between } else { self.largest_passed };
        (count >= LEAST_LOSSES_BY_SIZE && (1..smallest).contains(&largest_passed))
            .then_some(SizeLimit { side, smallest_missing: smallest, largest_passed })
    }
}

#[derive(Debug)]
pub(super) struct Routes {
    /// The second clock less the first, by the latest pair. It includes that pair's delay.
    pub(super) offset: Option<i64>,
    states: Vec<State>,
    flows: Vec<Flow>,
    route_numbers: HashMap<Hosts, u32, RandomState>,
    flow_numbers: HashMap<(Hosts, u32), u32, RandomState>,
    /// The one of those that was last asked for.
    latest_flow: Option<((Hosts, u32), u32)>,
}

impl Routes {
    pub(super) fn new() -> Self {
        Self {
            offset: None,
            states: vec![State::new(None)],
            flows: vec![Flow::default()],
            route_numbers: HashMap::default(),
            flow_numbers: HashMap::default(),
            latest_flow: None,
        }
    }

    #[inline]
    pub(super) fn flow_of(&mut self, seen: &Seen) -> u32 {
        let name = (seen.hosts, seen.qp());
        if let Some((_, flow)) = self.latest_flow.as_ref().filter(|(latest, _)| *latest == name) {
            return *flow;
        }
        let flow = self.flow_numbers.get(&name).copied().unwrap_or_else(|| self.add_flow(seen));
        self.latest_flow = Some((name, flow));
        flow
    }

    #[cold]
    fn add_flow(&mut self, seen: &Seen) -> u32 {
        if self.flows.len() > MAX_FLOWS {
            return SHARED;
        }
        if self.states.len() <= MAX_ROUTES && !self.route_numbers.contains_key(&seen.hosts) {
            self.route_numbers.insert(seen.hosts, self.states.len() as u32);
            self.states.push(State::new(Some(seen.hosts)));
        }
        let route = self.route_numbers.get(&seen.hosts).copied().unwrap_or(SHARED);
        let number = self.flows.len() as u32;
        self.flow_numbers.insert((seen.hosts, seen.qp()), number);
        self.flows.push(Flow { route, ..Flow::default() });
        number
    }

    #[inline]
    fn route(&self, seen: &Seen) -> usize {
        self.flows[seen.flow as usize].route as usize
    }

    /// Whether any frame of this one's flow has found a partner.
    pub(super) fn has_pairs(&self, seen: &Seen) -> bool {
        self.flows[seen.flow as usize].latest.is_some()
    }

    /// Learns from a pair ahead of its turn, without counting it.
    pub(super) fn survey(&mut self, first: &Seen, second: &Seen) {
        let route = self.route(first);
        let (delay, _) = self.states[route].learn_from(first, second);
        self.states[route].latest_delay.get_or_insert(delay);
        self.offset.get_or_insert(delay);
    }

    /// How badly two frames would suit as a pair: whether they break their flow's order, then how
    /// far they are off its delay, and off its step from place to place.
    pub(super) fn misfit(&self, [first, second]: [(u64, &Seen); 2]) -> (bool, u64, u64) {
        let latest = self.flows[first.1.flow as usize].latest;
        let [step, other_step] = latest
            .map_or([first.0, second.0], |(places, _)| {
                [first.0.wrapping_sub(places[0]), second.0.wrapping_sub(places[1])]
            })
            .map(|step| step as i64);
        let usual = latest.map(|(_, delay)| delay).or(self.usual_delay(first.1));
        let off_time = usual.map_or(0, |usual| first.1.delay_to(second.1).abs_diff(usual));
        ((step < 0) != (other_step < 0), off_time, step.abs_diff(other_step))
    }

    fn usual_delay(&self, seen: &Seen) -> Option<i64> {
        self.states[self.route(seen)].latest_delay.or(self.offset)
    }

    /// Returns the path's fields that differ in this pair, and those that do in every pair.
    #[inline]
    pub(super) fn note_pair(
        &mut self,
        first: &Seen,
        second: &Seen,
        places: [u64; 2],
    ) -> (PathFields, PathFields) {
        let flow = &mut self.flows[first.flow as usize];
        let state = &mut self.states[flow.route as usize];
        let (delay, changed) = state.learn_from(first, second);
        state.matched += 1;
        state.delay_sum += i128::from(delay);
        Range::widen(&mut state.places[0], places[0]);
        Range::widen(&mut state.places[1], places[1]);
        (flow.latest, state.latest_delay, self.offset) =
            (Some((places, delay)), Some(delay), Some(delay));
        (changed, state.usual)
    }

    pub(super) fn note_altered(&mut self, seen: &Seen) {
        let route = self.route(seen);
        self.states[route].altered += 1;
    }

    pub(super) fn note_alone(&mut self, side: Side, seen: &Seen) {
        let route = self.route(seen);
        let missing = &mut self.states[route].missing[side as usize];
        let largest_since = std::mem::take(&mut missing.largest_since);
        if missing.count == 0 {
            missing.smallest = seen.len;
        } else {
            missing.smallest = missing.smallest.min(seen.len);
            missing.largest_between = missing.largest_between.max(largest_since);
        }
        missing.count += 1;
    }

    /// Notes that `side` lets a matched frame go. True if it arrived after a frame that was sent
    /// later: to its QP or, `across_qps`, on its route.
    #[inline]
    pub(super) fn note_passed(
        &mut self,
        side: Side,
        seen: &Seen,
        partner: u64,
        across_qps: bool,
    ) -> bool {
        let flow = &mut self.flows[seen.flow as usize];
        let route = flow.route as usize;
        let state = &mut self.states[route];
        let missing = &mut state.missing[side as usize];
        missing.largest_since = missing.largest_since.max(seen.len);
        state.largest_passed = state.largest_passed.max(seen.len);
        let furthest = if across_qps { &mut state.furthest } else { &mut flow.furthest };
        let furthest = &mut furthest[side as usize];
        *furthest = partner.max(*furthest);
        if partner == *furthest || seen.flow == SHARED {
            return false;
        }
        let downstream = self.upstream(route).map_or(Side::Second, Side::other);
        let state = &mut self.states[route];
        let is_late = *state.arrival.get_or_insert(downstream) == side;
        state.reordered += u64::from(is_late);
        is_late
    }

    /// Whether a frame with no partner may have passed the other point before its `start`.
    pub(super) fn may_precede(
        &self,
        side: Side,
        place: u64,
        seen: &Seen,
        start: Timestamp,
    ) -> bool {
        let places = self.states[self.route(seen)].places[side as usize];
        places.is_none_or(|places| place < places.least)
            && self.expected(side, seen).is_some_and(|at| at.least <= start.0.into())
    }

    /// Whether a frame with no partner may have passed the other point after its `end`.
    pub(super) fn may_follow(&self, side: Side, place: u64, seen: &Seen, end: Timestamp) -> bool {
        let places = self.states[self.route(seen)].places[side as usize];
        places.is_none_or(|places| place > places.most)
            && self.expected(side, seen).is_some_and(|at| at.most >= end.0.into())
    }

    /// When the other side's clock would have shown this frame.
    fn expected(&self, side: Side, seen: &Seen) -> Option<Range<i128>> {
        let by_offset = self.offset.map(|offset| Range { least: offset, most: offset });
        let Range { least, most } = self.states[self.route(seen)].delays.or(by_offset)?;
        let (time, least, most) = (i128::from(seen.time.0), i128::from(least), i128::from(most));
        Some(match side {
            Side::First => Range { least: time + least, most: time + most },
            Side::Second => Range { least: time - most, most: time - least },
        })
    }

    /// The delays of a route and of the opposite one, if both carried frames.
    fn both_ways(&self, route: usize) -> Option<[Range<i64>; 2]> {
        let back = *self.route_numbers.get(&self.states[route].hosts?.reversed())?;
        Some([self.states[route].delays?, self.states[back as usize].delays?])
    }

    /// The side that a route's frames pass first. Whatever the clocks say, the direction that
    /// passes the first point first shows the longer delays.
    fn upstream(&self, route: usize) -> Option<Side> {
        self.states[route].more_hops.or_else(|| {
            let [there, back] = self.both_ways(route)?;
            let is_later = |one: Range<i64>, other: Range<i64>| {
                one.least > other.least && one.most > other.most
            };
            is_later(there, back)
                .then_some(Side::First)
                .or(is_later(back, there).then_some(Side::Second))
        })
    }

    /// The second clock less the first, if the delays cannot be explained without it. The quickest
    /// frames are taken to be as quick both ways.
    fn clock_offset(&self, route: usize) -> Option<i128> {
        let [there, back] = self.both_ways(route)?;
        let [forward, reverse] = super::in_order(self.upstream(route)?, there, back);
        (forward.least < 0 || reverse.most > 0)
            .then(|| (i128::from(forward.least) + i128::from(reverse.most)) / 2)
    }

    pub(super) fn finish(self) -> Vec<Route> {
        let summarise = |(number, state): (usize, &State)| {
            let (upstream, clock_offset) = (self.upstream(number), self.clock_offset(number));
            let sign = if upstream == Some(Side::Second) { -1 } else { 1 };
            let on_the_way = |delay: i128| (sign * (delay - clock_offset.unwrap_or(0))) as i64;
            let delay = state.delays.filter(|_| state.matched > 0).map(|Range { least, most }| {
                let ends = [least, most].map(|delay| on_the_way(delay.into()));
                Delay {
                    least: ends[0].min(ends[1]),
                    mean: on_the_way(state.delay_sum / i128::from(state.matched)),
                    most: ends[0].max(ends[1]),
                    clock_offset: clock_offset.map(|offset| offset as i64),
                }
            });
            let usual = state.usual.iter().filter(|_| state.matched > 0);
            Route {
                hosts: state
                    .hosts
                    .map(|hosts| [hosts.source.address(), hosts.destination.address()]),
                upstream,
                matched: state.matched,
                only: state.missing.map(|missing| missing.count),
                altered: state.altered,
                reordered: state.reordered,
                delay,
                always_changed: usual.map(|field| field.to_string()).collect(),
                size_limit: Side::BOTH.into_iter().find_map(|side| state.size_limit(side)),
            }
        };
        let routes = self.states.iter().enumerate().map(summarise);
        routes.filter(|route| route.matched + route.differences() > 0).collect()
    }
}
