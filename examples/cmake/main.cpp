extern "C" void report();

int main() {
  report();
}
