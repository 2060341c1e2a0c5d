//! Runs the test kit's REST catalog with the options `KEY=VALUE …`. It prints its URL, and stops
//! when its standard input ends.

fn main() -> std::io::Result<()> {
    let options = std::env::args().filter_map(|pair| {
        pair.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned()))
    });
    let server = rowsmith_testkit::rest::RestServer::start(options.collect());
    println!("{}", server.uri());
    std::io::copy(&mut std::io::stdin(), &mut std::io::sink()).map(drop)
}
