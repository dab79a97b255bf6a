//! Finds a key's slot by its hash. Unlike a library's table, it can be read ahead without a branch.

const EMPTY: Place = Place { hash: 0, slot: u32::MAX };

#[derive(Clone, Copy, PartialEq)]
struct Place {
    hash: u32,
    slot: u32,
}

/// Open addressing with linear probing, at most three quarters full.
#[derive(Default)]
pub struct Index {
    /// None, or a power of two.
    places: Vec<Place>,
    len: usize,
}

impl Index {
    pub fn with_room(keys: usize) -> Self {
        let places = if keys == 0 { 0 } else { (keys + keys / 3 + 1).next_power_of_two().max(4) };
        Self { places: vec![EMPTY; places], len: 0 }
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.places.len() * size_of::<Place>()
    }

    #[inline]
    fn wrap(&self, at: usize) -> usize {
        at & self.places.len().wrapping_sub(1)
    }

    /// The first slot that a search for this hash meets, which may be another key's, or no slot.
    #[inline]
    pub fn guess(&self, hash: u32) -> usize {
        self.places.get(self.wrap(hash as usize)).unwrap_or(&EMPTY).slot as usize
    }

    #[inline]
    pub fn find(&self, hash: u32, is_it: impl Fn(usize) -> bool) -> Option<usize> {
        self.position(hash, is_it).map(|at| self.places[at].slot as usize)
    }

    #[inline]
    fn position(&self, hash: u32, is_it: impl Fn(usize) -> bool) -> Option<usize> {
        let mut at = self.wrap(hash as usize);
        loop {
            let place = self.places.get(at).filter(|place| **place != EMPTY)?;
            if place.hash == hash && is_it(place.slot as usize) {
                return Some(at);
            }
            at = self.wrap(at + 1);
        }
    }

    #[inline]
    pub fn insert(&mut self, hash: u32, slot: usize) {
        if self.len >= self.places.len() / 4 * 3 {
            self.grow();
        }
        self.put(Place { hash, slot: slot as u32 });
    }

    #[cold]
    fn grow(&mut self) {
        let old = std::mem::replace(self, Self::with_room(self.len + 1));
        old.places.into_iter().filter(|place| *place != EMPTY).for_each(|place| self.put(place));
    }

    #[inline]
    fn put(&mut self, place: Place) {
        let mut at = self.wrap(place.hash as usize);
        while self.places[at] != EMPTY {
            at = self.wrap(at + 1);
        }
        self.places[at] = place;
        self.len += 1;
    }

    /// Closes the gap, so that no search ends before its key.
    pub fn remove(&mut self, hash: u32, slot: usize) {
        let Some(mut gap) = self.position(hash, |own| own == slot) else { return };
        let mut at = self.wrap(gap + 1);
        while self.places[at] != EMPTY {
            let from_home = self.wrap(at.wrapping_sub(self.places[at].hash as usize));
            if from_home >= self.wrap(at.wrapping_sub(gap)) {
                self.places[gap] = self.places[at];
                gap = at;
            }
            at = self.wrap(at + 1);
        }
        self.places[gap] = EMPTY;
        self.len -= 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_what_it_holds_however_the_hashes_collide() {
        let mut random = fastrand::Rng::with_seed(1);
        let hashes = Vec::from_iter((0..60).map(|_| random.i32(-20..20) as u32));
        let (mut index, mut holds) = (Index::default(), [false; 60]);
        for _ in 0..3000 {
            let slot = random.usize(..holds.len());
            match holds[slot] {
                true => index.remove(hashes[slot], slot),
                false => index.insert(hashes[slot], slot),
            }
            holds[slot] = !holds[slot];
            for (slot, hash) in hashes.iter().enumerate() {
                assert_eq!(index.find(*hash, |own| own == slot), holds[slot].then_some(slot));
            }
        }
    }
}
