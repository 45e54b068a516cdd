use skidway_options::OptionValue;

/// A choice for which Fluent Bit takes the default when it doesn't know the word. Such configs run here too, with a
/// warning.
#[derive(Clone, Copy, Debug)]
pub struct Lenient<T>(pub T);

impl<T: OptionValue + Default> OptionValue for Lenient<T> {
    fn kind() -> String {
        T::kind()
    }

    fn parse(text: &str) -> Result<Self, String> {
        Ok(Lenient(T::parse(text).unwrap_or_default()))
    }

    fn caution(text: &str) -> Option<String> {
        T::parse(text).err().map(|why| format!("the default is used, since {why}"))
    }
}
