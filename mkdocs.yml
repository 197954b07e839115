site_name: mce-envs
site_description: Many-player games for multi-agent RL, with exact distances from equilibrium
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.indexes]
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options: { show_root_heading: true, show_source: false, heading_level: 3 }
validation:
  omitted_files: warn
  anchors: warn
nav:
  - Tutorial: index.md
  - Equilibria and gaps: gaps.md
  - Games:
      - games/index.md
      - games/parallel-roads.md
      - games/pigou.md
      - games/braess.md
      - games/beach.md
      - games/el-farol.md
      - games/minority.md
      - games/gaussian-squeeze.md
      - games/channel-selection.md
      - games/coordination.md
      - games/random-decomposable.md
      - markov-games.md
      - games/beach-bar.md
      - games/rides.md
      - games/evacuation.md
      - games/charging.md
      - own-game.md
      - networks.md
      - scenarios.md
      - tolls.md
  - Environments: [environments.md, rl.md, jax-trainers.md, marl-libraries.md]
  - Learners: [learners.md, own-learner.md, papers.md, mce-vs-nash.md]
  - Benchmarking: [tasks.md, comparing.md, leaderboard.md, cli.md, results-format.md]
  - Speed and size: [engines.md, performance.md, limits.md]
  - API: api.md
