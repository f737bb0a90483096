//! One connection's points, thinned as they come.

use super::{Mark, Point};

#[derive(Debug, Default)]
pub(super) struct Series {
    tracks: [Track<Point>; Mark::ALL.len()],
    len: usize,
}

/// Things of one sort: every `1 << halvings`th of them, and the latest.
#[derive(Debug)]
pub(super) struct Track<T> {
    kept: Vec<T>,
    latest: Option<T>,
    seen: u64,
    halvings: u32,
}

impl<T> Default for Track<T> {
    fn default() -> Self {
        Self { kept: Vec::new(), latest: None, seen: 0, halvings: 0 }
    }
}

impl<T: Copy> Track<T> {
    pub(super) fn add(&mut self, item: T, limit: usize) {
        let is_kept = self.seen.trailing_zeros() >= self.halvings;
        self.seen += 1;
        self.latest = (!is_kept).then_some(item);
        self.kept.extend(is_kept.then_some(item));
        self.thin_to(limit);
    }

    fn thin_to(&mut self, limit: usize) {
        if self.kept.len() > limit {
            self.latest = self.latest.or(self.kept.last().copied());
            self.kept = self.kept.iter().step_by(2).copied().collect();
            self.halvings += 1;
        }
    }

    pub(super) fn items(&self) -> impl Iterator<Item = &T> {
        self.kept.iter().chain(&self.latest)
    }

    pub(super) fn is_thinned(&self) -> bool {
        self.halvings > 0
    }
}

impl Series {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn add(&mut self, point: Point, limit: usize) {
        let track = &mut self.tracks[point.mark as usize];
        self.len -= track.kept.len();
        track.add(point, limit);
        self.len += track.kept.len();
    }

    pub(super) fn thin_to(&mut self, limit: usize) {
        self.tracks.iter_mut().for_each(|track| track.thin_to(limit));
        self.len = self.tracks.iter().map(|track| track.kept.len()).sum();
    }

    pub(super) fn points(&self, mark: Mark) -> impl Iterator<Item = &Point> {
        self.tracks[mark as usize].items()
    }

    pub(super) fn all_points(&self) -> impl Iterator<Item = &Point> {
        Mark::ALL.into_iter().flat_map(|mark| self.points(mark))
    }

    /// How many points had this mark, kept or not.
    pub(super) fn seen(&self, mark: Mark) -> u64 {
        self.tracks[mark as usize].seen
    }

    pub(super) fn is_thinned(&self) -> bool {
        self.tracks.iter().any(Track::is_thinned)
    }
}
