# Builds a CMake project through omppd:
#
#     cmake --toolchain "$(omppd cmake-toolchain)" -DOMPPD_TARGETS=LIST
#
# OMPPD_TARGETS  the list for --omppd-targets; empty leaves the targets to the compiler's own flags
# OMPPD_FLAGS    further --omppd- flags, as a CMake list
#
# It sets launchers and leaves the compiler alone, so compile_commands.json stays readable by other tools.
if(CMAKE_VERSION VERSION_LESS 3.21)
  message(FATAL_ERROR "omppd needs CMake 3.21 or later, which has linker launchers")
endif()

# CMake reads this file again for each of its probes, which ask about the compiler and need no omppd.
get_property(omppd_is_probe GLOBAL PROPERTY IN_TRY_COMPILE)
if(omppd_is_probe)
  return()
endif()

set(OMPPD_TARGETS "" CACHE STRING "Offload targets, as for --omppd-targets")
set(OMPPD_FLAGS "" CACHE STRING "Further --omppd- flags")
# In a virtual environment the program is five folders up from here.
find_program(OMPPD_PROGRAM omppd HINTS "${CMAKE_CURRENT_LIST_DIR}/../../../../../bin" REQUIRED)

set(omppd_flags ${OMPPD_FLAGS})
if(OMPPD_TARGETS)
  string(REPLACE ";" "," omppd_targets "${OMPPD_TARGETS}")
  list(APPEND omppd_flags "--omppd-targets=${omppd_targets}")
endif()

foreach(omppd_language C CXX)
  foreach(omppd_step COMPILER LINKER)
    set(omppd_variable CMAKE_${omppd_language}_${omppd_step}_LAUNCHER)
    # The user's own launcher, such as ccache, is in the cache or the environment.
    set(omppd_theirs $CACHE{${omppd_variable}})
    if(NOT omppd_theirs)
      set(omppd_theirs $ENV{${omppd_variable}})
    endif()
    set(${omppd_variable} "${OMPPD_PROGRAM}" wrap ${omppd_flags} ${omppd_theirs})
  endforeach()
endforeach()
