"""Problems stated as a user would state them, each with a way to score its answer."""
