//! Finds a message by the name of the Java class that `protoc` makes of it.

use prost_reflect::{DescriptorPool, FileDescriptor, MessageDescriptor};

/// `name` may also be the message's full name. A nested class follows a `$` or a dot.
pub fn find(pool: &DescriptorPool, name: &str) -> Option<MessageDescriptor> {
    let dotted = name.replace('$', ".");
    (messages(pool).find(|message| class_name(message).replace('$', ".") == dotted))
        .or_else(|| pool.get_message_by_name(name))
}

pub fn advice(pool: &DescriptorPool, name: &str) -> String {
    let simple_name = name.rsplit(['.', '$']).next();
    let namesake = messages(pool).find(|message| Some(message.name()) == simple_name);
    let classes = messages(pool).map(|message| class_name(&message));
    match namesake.as_ref().map(class_name).or_else(|| nearest(name, classes)) {
        Some(class) => format!("the nearest class that it defines is '{class}'"),
        None => "name the file that defines the message".into(),
    }
}

pub fn nearest(name: &str, names: impl Iterator<Item = String>) -> Option<String> {
    let name = name.to_lowercase();
    names.min_by_key(|other| strsim::levenshtein(&name, &other.to_lowercase()))
}

fn messages(pool: &DescriptorPool) -> impl Iterator<Item = MessageDescriptor> {
    pool.all_messages().filter(|message| !message.is_map_entry())
}

fn class_name(message: &MessageDescriptor) -> String {
    if let Some(parent) = message.parent_message() {
        return format!("{}${}", class_name(&parent), message.name());
    }
    let file = message.parent_file();
    let options = file.file_descriptor_proto().options.clone().unwrap_or_default();
    let mut name = options.java_package.clone().unwrap_or_else(|| file.package_name().into());
    if !name.is_empty() {
        name.push('.');
    }
    if !options.java_multiple_files() {
        name += &options.java_outer_classname.unwrap_or_else(|| outer_class(&file));
        name.push('$');
    }
    name + message.name()
}

/// The file's name in camel case, with a suffix if anything in the file has that name.
fn outer_class(file: &FileDescriptor) -> String {
    let base = file.name().rsplit('/').next().unwrap_or_default();
    let (mut name, mut starts_word) = (String::new(), true);
    for character in base.strip_suffix(".proto").unwrap_or(base).chars() {
        if character.is_ascii_alphanumeric() {
            name.push(if starts_word { character.to_ascii_uppercase() } else { character });
        }
        starts_word = !character.is_ascii_alphabetic();
    }
    let pool = file.parent_pool();
    let is_taken = pool.all_messages().any(|it| it.name() == name && it.parent_file() == *file)
        || pool.all_enums().any(|it| it.name() == name && it.parent_file() == *file)
        || file.services().any(|it| it.name() == name);
    if is_taken { name + "OuterClass" } else { name }
}
