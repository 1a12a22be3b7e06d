# Builds a CMake project through omppd:
#
#     cmake --toolchain "$(omppd cmake-toolchain)" -DOMPPD_TARGETS=LIST
#
# OMPPD_TARGETS  the list for --omppd-targets; empty leaves the targets to the compiler's own flags
# OMPPD_FLAGS    further --omppd- flags, as a CMake list
#
# It sets launchers and leaves the compiler alone, so compile_commands.json stays readable by other tools. A launcher of
# your own is kept: omppd runs ccache outside itself, with its fingerprint as ccache's compiler_check.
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
find_program(OMPPD_PROGRAM omppd HINTS "${CMAKE_CURRENT_LIST_DIR}/../../../../../bin" NO_CMAKE_FIND_ROOT_PATH REQUIRED)

function(omppd_wrap_targets folder omppd_launcher)
  get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    foreach(step IN ITEMS C_COMPILER CXX_COMPILER C_LINKER CXX_LINKER)
      get_property(launcher TARGET ${target} PROPERTY ${step}_LAUNCHER)
      list(FIND launcher "${OMPPD_PROGRAM}" position)
      if(position EQUAL -1)
        set_property(TARGET ${target} PROPERTY ${step}_LAUNCHER ${omppd_launcher} ${launcher})
      endif()
    endforeach()
  endforeach()
  get_directory_property(children DIRECTORY "${folder}" SUBDIRECTORIES)
  foreach(child IN LISTS children)
    omppd_wrap_targets("${child}" "${omppd_launcher}")
  endforeach()
endfunction()

# This runs when all targets are known. Many projects set a launcher themselves, which would replace one set earlier.
function(omppd_wrap_project)
  set(flags ${OMPPD_FLAGS})
  if(OMPPD_TARGETS)
    string(REPLACE ";" "," listed "${OMPPD_TARGETS}")
    list(APPEND flags "--omppd-targets=${listed}")
  endif()
  # compile_commands.json leaves launchers out, so `omppd lint -p` and `omppd explain -p` read the flags from here.
  list(JOIN flags "\n" lines)
  file(WRITE "${CMAKE_BINARY_DIR}/omppd-flags.txt" "${lines}\n")
  set(launcher "${OMPPD_PROGRAM}" wrap ${flags})
  omppd_wrap_targets("${CMAKE_SOURCE_DIR}" "${launcher}")
endfunction()
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL omppd_wrap_project)
