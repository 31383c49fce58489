from windexp.cli.main import main

raise SystemExit(main())
