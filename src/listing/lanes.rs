//! Gives each jump a lane of the gutter. Lanes are given out for the whole function at once, so
//! they stay put while it scrolls.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// In a crowded gutter, a jump that never ran gets no lane if it spans more rows than this: it
/// would be a line through every screen, to a place that nobody looks for.
const LONGEST_COLD: usize = 48;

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
    let mut board = Board::new(claims, limit);
    if most_overlapping(claims) > limit || !order.iter().all(|&claim| board.place(claim)) {
        board = Board::new(claims, limit);
        let (hot, cold): (Vec<_>, Vec<_>) =
            order.iter().partition(|&&claim| claims[claim].heat > 0);
        let evicted: Vec<_> = hot.into_iter().flat_map(|claim| board.force(claim)).collect();
        let short = cold.into_iter().filter(|&claim| claims[claim].length() <= LONGEST_COLD);
        for claim in evicted.into_iter().chain(short) {
            board.place(claim);
        }
    }
    let used = board.lanes.into_iter().filter(|lane| !lane.is_empty());
    used.map(|lane| lane.into_values().collect()).collect()
}

/// The most claims that share a row. With fewer lanes, it is not worth trying to place all.
fn most_overlapping(claims: &[Claim]) -> usize {
    let mut changes = vec![0i32; row_count(claims) + 1];
    for claim in claims {
        changes[*claim.rows.start()] += 1;
        changes[claim.rows.end() + 1] -= 1;
    }
    let step = |(open, most): (i32, i32), change: i32| (open + change, most.max(open + change));
    changes.into_iter().fold((0, 0), step).1 as usize
}

fn row_count(claims: &[Claim]) -> usize {
    claims.iter().map(|claim| claim.rows.end() + 1).max().unwrap_or(0)
}

struct Board<'a> {
    claims: &'a [Claim],
    lanes: Lanes,
    /// For each row, a bit for each of the first lanes that is taken there. It spares most searches.
    taken: Vec<u32>,
}

/// The lane's bit in [`Board::taken`], if it has one.
fn bit(lane: usize) -> u32 {
    1u32.unbounded_shl(lane as u32)
}

impl<'a> Board<'a> {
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

    fn place(&mut self, claim: usize) -> bool {
        const ROWS_LOOKED_AT: usize = 64;
        let rows = &self.taken[self.claims[claim].rows.clone()];
        let taken = rows.iter().take(ROWS_LOOKED_AT).fold(0, |all, lanes| all | lanes);
        let is_known = |lane| rows.len() <= ROWS_LOOKED_AT && bit(lane) != 0;
        let is_free = |&lane: &usize| {
            taken & bit(lane) == 0 && (is_known(lane) || self.rivals(lane, claim).next().is_none())
        };
        (0..self.lanes.len()).find(is_free).map(|lane| self.toggle(lane, claim)).is_some()
    }

    /// Places the claim even if colder ones must go, and returns those that are left without a lane.
    fn force(&mut self, claim: usize) -> Vec<usize> {
        if self.place(claim) {
            return Vec::new();
        }
        let heat = |claim: usize| self.claims[claim].heat;
        // The heat of the hottest rival, if they all yield.
        let defence = |lane: usize| {
            let mut heats = self.rivals(lane, claim).map(heat);
            let most = heats.try_fold(0, |most, own| (own < heat(claim)).then_some(own.max(most)));
            Some((most?, lane))
        };
        // No rival is colder than 1, since the claims that never ran come later.
        let lanes = (0..self.lanes.len()).rev().filter(|_| heat(claim) > 1);
        let Some((_, lane)) = lanes.filter_map(defence).min_by_key(|&(defence, _)| defence) else {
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
