//! A list for each id, all in one allocation.

use std::marker::PhantomData;
use std::ops::Index;

use super::Id;

#[derive(Debug)]
pub struct Lists<I, T> {
    /// The list of id `n` is `items[first[n]..first[n + 1]]`.
    items: Vec<T>,
    first: Vec<u32>,
    id: PhantomData<I>,
}

impl<I: Id, T: Clone + Default> Lists<I, T> {
    /// Builds the lists of `len` ids. `pairs` is called twice, and each list keeps the order of its
    /// pairs.
    pub fn new<P: Iterator<Item = (I, T)>>(len: usize, pairs: impl Fn() -> P) -> Self {
        let mut first = vec![0u32; len + 2];
        pairs().for_each(|(id, _)| first[id.index() + 2] += 1);
        (2..first.len()).for_each(|index| first[index] += first[index - 1]);
        let mut items = vec![T::default(); first[len + 1] as usize];
        for (id, item) in pairs() {
            let next = &mut first[id.index() + 1];
            items[*next as usize] = item;
            *next += 1;
        }
        Self { items, first, id: PhantomData }
    }
}

impl<I: Id, T> Index<I> for Lists<I, T> {
    type Output = [T];

    fn index(&self, id: I) -> &[T] {
        &self.items[self.first[id.index()] as usize..self.first[id.index() + 1] as usize]
    }
}
