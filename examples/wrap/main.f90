program main
  interface
    subroutine report() bind(c)
    end subroutine
  end interface
  call report()
end program
