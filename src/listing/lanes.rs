//! Gives each jump a lane: a column of the gutter. Lanes are assigned for the whole function at
//! once, so they do not move when it scrolls.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// In a crowded gutter, a jump that never ran gets no lane if it spans more rows than this. It
/// would only be a line through every screen.
const MAX_COLD_ROWS: usize = 48;

/// A jump's request for a lane: the rows that it spans, and how hot it is.
#[derive(Clone, Debug)]
pub struct Claim {
    pub rows: RangeInclusive<usize>,
    pub heat: u64,
}

impl Claim {
    fn length(&self) -> usize {
        self.rows.end() - self.rows.start()
    }
}

/// The claims in each lane, by their first row. Lane 0 is next to the code.
type Lanes = Vec<BTreeMap<usize, usize>>;

/// For each of at most `limit` lanes, the indices of its claims from top to bottom.
///
/// Short jumps go inside long ones. If there is no room for all, the hot ones win.
pub fn assign(claims: &[Claim], limit: usize) -> Vec<Vec<usize>> {
    let mut order: Vec<_> = (0..claims.len()).collect();
    order.sort_by_key(|&claim| claims[claim].length());
    let mut gutter = Gutter::new(claims, limit);
    if max_overlap(claims) > limit || !order.iter().all(|&claim| gutter.add(claim)) {
        gutter = Gutter::new(claims, limit);
        let (hot, cold): (Vec<_>, Vec<_>) =
            order.iter().partition(|&&claim| claims[claim].heat > 0);
        let evicted: Vec<_> = hot.into_iter().flat_map(|claim| gutter.force(claim)).collect();
        let short = cold.into_iter().filter(|&claim| claims[claim].length() <= MAX_COLD_ROWS);
        for claim in evicted.into_iter().chain(short) {
            gutter.add(claim);
        }
    }
    let used = gutter.lanes.into_iter().filter(|lane| !lane.is_empty());
    used.map(|lane| lane.into_values().collect()).collect()
}

/// The largest number of claims that share a row, and so the fewest lanes that can hold them all.
fn max_overlap(claims: &[Claim]) -> usize {
    let mut changes = vec![0i32; row_count(claims) + 1];
    for claim in claims {
        changes[*claim.rows.start()] += 1;
        changes[claim.rows.end() + 1] -= 1;
    }
    let step = |(open, max): (i32, i32), change: i32| (open + change, max.max(open + change));
    changes.into_iter().fold((0, 0), step).1 as usize
}

fn row_count(claims: &[Claim]) -> usize {
    claims.iter().map(|claim| claim.rows.end() + 1).max().unwrap_or(0)
}

struct Gutter<'a> {
    claims: &'a [Claim],
    lanes: Lanes,
    /// For each row, a bit for each of the first 32 lanes that is in use there. This saves most
    /// searches.
    taken: Vec<u32>,
}

/// The lane's bit in [`Gutter::taken`], if it has one.
fn bit(lane: usize) -> u32 {
    1u32.unbounded_shl(lane as u32)
}

impl<'a> Gutter<'a> {
    fn new(claims: &'a [Claim], lanes: usize) -> Self {
        Self { claims, lanes: vec![BTreeMap::new(); lanes], taken: vec![0; row_count(claims)] }
    }

    /// Puts the claim in the lane or, if it is there, takes it out.
    fn toggle(&mut self, lane: usize, claim: usize) {
        let rows = &self.claims[claim].rows;
        if self.lanes[lane].insert(*rows.start(), claim).is_some() {
            self.lanes[lane].remove(rows.start());
        }
        self.taken[rows.clone()].iter_mut().for_each(|lanes| *lanes ^= bit(lane));
    }

    /// The claims in `lane` that are in the way of `claim`.
    fn rivals(&self, lane: usize, claim: usize) -> impl Iterator<Item = usize> {
        let rows = &self.claims[claim].rows;
        let above_end = self.lanes[lane].range(..=*rows.end()).rev().map(|(_, &rival)| rival);
        above_end.take_while(|&rival| self.claims[rival].rows.end() >= rows.start())
    }

    fn add(&mut self, claim: usize) -> bool {
        const MAX_ROWS_CHECKED: usize = 64;
        let rows = &self.taken[self.claims[claim].rows.clone()];
        let taken = rows.iter().take(MAX_ROWS_CHECKED).fold(0, |all, lanes| all | lanes);
        let is_known = |lane| rows.len() <= MAX_ROWS_CHECKED && bit(lane) != 0;
        let is_free = |&lane: &usize| {
            taken & bit(lane) == 0 && (is_known(lane) || self.rivals(lane, claim).next().is_none())
        };
        (0..self.lanes.len()).find(is_free).map(|lane| self.toggle(lane, claim)).is_some()
    }

    /// Adds the claim, evicting colder ones if necessary. Returns the claims that are left without
    /// a lane.
    fn force(&mut self, claim: usize) -> Vec<usize> {
        if self.add(claim) {
            return Vec::new();
        }
        let heat = |claim: usize| self.claims[claim].heat;
        // If all rivals in the lane are colder than the claim, this gives the heat of the hottest.
        let cost = |lane: usize| {
            let mut heats = self.rivals(lane, claim).map(heat);
            let max = heats.try_fold(0, |max, own| (own < heat(claim)).then_some(own.max(max)));
            Some((max?, lane))
        };
        // Every rival has a heat of at least 1, because the jumps that never ran are added later.
        let lanes = if heat(claim) > 1 { 0..self.lanes.len() } else { 0..0 };
        let Some((_, lane)) = lanes.rev().filter_map(cost).min_by_key(|&(cost, _)| cost) else {
            return vec![claim];
        };
        let evicted: Vec<_> = self.rivals(lane, claim).collect();
        evicted.iter().chain([&claim]).for_each(|&changed| self.toggle(lane, changed));
        evicted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lanes(claims: &[(usize, usize, u64)], limit: usize) -> Vec<Vec<usize>> {
        let claims: Vec<_> =
            claims.iter().map(|&(top, bottom, heat)| Claim { rows: top..=bottom, heat }).collect();
        assign(&claims, limit)
    }

    #[test]
    fn short_jumps_go_inside_and_share_a_lane_where_they_can() {
        assert_eq!(
            lanes(&[(0, 9, 5), (1, 2, 0), (3, 5, 0), (5, 7, 0)], 4),
            [vec![1, 2], vec![3], vec![0]]
        );
    }

    #[test]
    fn the_hottest_jumps_win_a_full_gutter() {
        assert_eq!(lanes(&[(4, 5, 1), (3, 6, 7), (2, 7, 0), (0, 9, 8)], 2), [[3], [1]]);
    }

    #[test]
    fn guards_to_far_exits_leave_the_gutter_to_the_loop() {
        let mut claims: Vec<_> = (1..=200).map(|guard| (guard, 400 + guard, 0)).collect();
        claims.push((0, 201, 3));
        assert_eq!(lanes(&claims, 8), [[200]]);
    }
}
