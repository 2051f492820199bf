# What `find_package(accy)` reads. It gives the target `accy::accy`, whose headers include Boost.Hana's.
include(CMakeFindDependencyMacro)
find_dependency(Boost 1.74 CONFIG)
include(${CMAKE_CURRENT_LIST_DIR}/accyTargets.cmake)
