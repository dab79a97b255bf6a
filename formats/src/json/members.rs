//! Finds the field that each member of an object belongs to, by guessing that the object is
//! spelt like the one before.

use mqflow_types::Field;

use super::attendance::Attendance;
use super::fault::Outcome;
use super::scanner::Scanner;

/// Bounds on what odd messages can make us remember.
const MAX_GUESSES: usize = 1024;
const MAX_GUESS_BYTES: usize = 256;

#[derive(Clone, Copy)]
pub enum Member {
    Field(usize),
    Undeclared,
}

pub struct Members {
    /// By length and then text, for a binary search that seldom compares bytes.
    names: Vec<(String, usize)>,
    /// By position in the object.
    guesses: Vec<Guess>,
    /// Hears only of the members that were not guessed, which includes the first of each name.
    pub attendance: Attendance,
}

struct Guess {
    /// Everything between the previous value and this one, such as `, "id":`.
    spelling: Vec<u8>,
    /// The first 16 bytes of `spelling`, to compare in one step, and which of their bits count.
    head: u128,
    head_mask: u128,
    member: Member,
}

impl Members {
    pub fn new<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let mut names: Vec<_> = names.map(str::to_owned).zip(0..).collect();
        names.sort_by(|(a, _), (b, _)| (a.len(), a).cmp(&(b.len(), b)));
        Self { names, guesses: Vec::new(), attendance: Attendance::default() }
    }

    /// Also watches for the fields that are `used` to be present.
    pub fn of_fields(fields: &[Field], used: &[bool]) -> Self {
        let awaited = |(index, field): (usize, &Field)| {
            (used.get(index) != Some(&false)).then(|| field.name.clone())
        };
        let attendance = Attendance::new(fields.iter().enumerate().map(awaited).collect());
        Self { attendance, ..Self::new(fields.iter().map(|field| field.name.as_str())) }
    }

    /// Moves to the value of the member at `position`, or past the end of the object.
    #[inline(always)]
    pub fn next(
        &mut self,
        position: usize,
        scanner: &mut Scanner<'_>,
        scratch: &mut String,
    ) -> Outcome<Option<Member>> {
        if let Some(guess) = self.guesses.get(position)
            && guess.starts(scanner.rest())
        {
            scanner.advance(guess.spelling.len());
            return Ok(Some(guess.member));
        }
        if scanner.rest().first() == Some(&b'}') {
            return scanner.has_next(b'}', false).map(|_| None);
        }
        self.look_up(position, scanner, scratch)
    }

    pub fn field_named(&self, key: &str) -> Option<usize> {
        let order =
            |(name, _): &(String, usize)| (name.len(), name.as_str()).cmp(&(key.len(), key));
        self.names.binary_search_by(order).ok().map(|found| self.names[found].1)
    }

    fn look_up(
        &mut self,
        position: usize,
        scanner: &mut Scanner<'_>,
        scratch: &mut String,
    ) -> Outcome<Option<Member>> {
        let start = scanner.mark();
        if !scanner.has_next(b'}', position == 0)? {
            return Ok(None);
        }
        let key = scanner.key(scratch)?;
        let field = self.field_named(key);
        self.attendance.note(key, field);
        let member = field.map_or(Member::Undeclared, Member::Field);
        self.remember(position, scanner.since(start).as_bytes(), member);
        Ok(Some(member))
    }

    fn remember(&mut self, position: usize, spelling: &[u8], member: Member) {
        if spelling.len() > MAX_GUESS_BYTES || position >= MAX_GUESSES {
            return;
        }
        if position == self.guesses.len() {
            self.guesses.push(Guess { spelling: Vec::new(), head: 0, head_mask: 0, member });
        }
        let Some(guess) = self.guesses.get_mut(position) else { return };
        let head_length = spelling.len().min(16);
        let mut head = [0; 16];
        head[..head_length].copy_from_slice(&spelling[..head_length]);
        guess.head = u128::from_le_bytes(head);
        guess.head_mask = u128::MAX >> (128 - 8 * head_length);
        guess.member = member;
        spelling.clone_into(&mut guess.spelling);
    }
}

impl Guess {
    #[inline(always)]
    fn starts(&self, text: &[u8]) -> bool {
        match text.first_chunk() {
            Some(head) if self.spelling.len() <= 16 => {
                u128::from_le_bytes(*head) & self.head_mask == self.head
            }
            _ => text.starts_with(&self.spelling),
        }
    }
}
