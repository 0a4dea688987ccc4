// Does one of each thing that Kokkos tells a tool of.

#include <Kokkos_Core.hpp>

int main(int argc, char** argv) {
    namespace tools = Kokkos::Profiling;
    Kokkos::ScopeGuard kokkos(argc, argv);
    Kokkos::View<int*> first("first", 8), second("second", 8);
    uint32_t section;
    int sum;
    tools::createProfileSection("section", &section);
    tools::pushRegion("region");
    tools::startSection(section);
    Kokkos::parallel_for("fill", 8, [=](int i) { first(i) = i; });
    Kokkos::parallel_reduce("sum", 8, [=](int i, int& part) { part += first(i); }, sum);
    Kokkos::parallel_scan("scan", 8, [=](int i, int& part, bool) { part += first(i); });
    tools::popRegion();
    Kokkos::deep_copy(second, first);
    tools::stopSection(section);
    tools::destroyProfileSection(section);
    tools::markEvent("mark");
    return sum != 28;
}
