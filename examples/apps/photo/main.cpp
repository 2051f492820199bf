// The `photo` command.
#include <algorithm>
#include <cstdio>
#include <string>

#include "photo.hpp"
#include "support/command.hpp"
#include "support/stopwatch.hpp"

namespace {

constexpr const char* usage = R"(Usage: photo INPUT OUTPUT [STEP...]

Reads a PNG or JPEG file, takes the steps in the order given, and writes a PNG file. ACCY_DEVICE chooses the device.

  blur=SIGMA              A Gaussian blur, with SIGMA in pixels
  sharpen=SIGMA,AMOUNT    An unsharp mask; an AMOUNT of 1 doubles the detail
  resize=WIDTH[xHEIGHT]   Without a height, the proportions stay
  equalise                Spreads brightness evenly
)";

/// Keeps every picture within what stb can write.
constexpr std::int64_t longest_side = 16384;

photo::Image apply(const Setting& step, const photo::Image& image) {
  const auto sigma = [](std::string_view text) { return parse("SIGMA", text, 0.01f, 1000.f); };
  const auto side = [](const char* name, std::string_view text) {
    return parse<std::int64_t>(name, text, 1, longest_side);
  };
  const std::size_t split = step.value.find(step.name == "resize" ? 'x' : ',');
  const bool has_second = split != std::string_view::npos;
  const std::string_view first = step.value.substr(0, split), second = has_second ? step.value.substr(split + 1) : "";

  if (step.name == "blur") return photo::blur(image, sigma(step.value));
  if (step.name == "sharpen") return photo::sharpen(image, sigma(first), parse("AMOUNT", second, 0.f, 100.f));
  if (step.name == "equalise") return photo::equalise(image);
  if (step.name != "resize") step.refuse();
  const std::int64_t columns = side("WIDTH", first);
  const std::int64_t in_proportion = (image.shape(1) * columns + image.shape(2) / 2) / image.shape(2);
  const std::int64_t rows =
      side("HEIGHT", has_second ? std::string(second) : std::to_string(std::max<std::int64_t>(in_proportion, 1)));
  return photo::resize(image, rows, columns);
}

void run(Arguments arguments) {
  const accy::Device device = accy::default_device();
  photo::Image image = photo::load(arguments[0], device);
  for (const std::string_view step : arguments.subspan(2)) {
    const Stopwatch watch;
    image = apply(Setting(step), image);
    device.synchronize();
    std::printf("%-20s %5ld x %-5ld %7.1f ms on %s, with any compiling\n", std::string(step).c_str(), image.shape(2),
                image.shape(1), watch.seconds() * 1e3, device.name().c_str());
  }
  photo::save_png(arguments[1], image);
}

}  // namespace

int main(int count, char** words) { return run_command(count, words, 2, usage, run); }
